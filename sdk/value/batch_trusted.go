package value

import "slices"

// TrustedBatch is [ParseBatch] without the check, for bytes that are known to be the [Batch.Packed] of
// a batch with that [Batch.Len] and [Batch.Gap]. Reading a batch made of any other bytes may panic.
func TrustedBatch(packed []byte, values int, gap Gap) Batch {
	return Batch{data: slices.Clip(packed), values: values, lost: gap.Count, inexact: gap.Inexact, received: true}
}

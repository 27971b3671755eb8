package value

import "slices"

// TrustedBatch is [ParseBatch] without the check, for bytes that are known to be the [Batch.Packed] of
// a batch with that [Batch.Len] and [Batch.Gap], and with no own times. Reading a batch made of any
// other bytes may panic.
func TrustedBatch(packed []byte, values int, gap Gap) Batch {
	return Batch{data: slices.Clip(packed), values: values, lost: gap.Count, inexact: gap.Inexact, received: true}
}

// TrustedBatchWithOwnTimes is [TrustedBatch] for one in which values may have times of their own.
func TrustedBatchWithOwnTimes(packed []byte, values int, gap Gap) Batch {
	b := TrustedBatch(packed, values, gap)
	b.ownTimes = true
	return b
}

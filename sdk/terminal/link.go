package terminal

// End is one end of a link.
type End struct {
	Instance string `json:"instance"`
	Terminal string `json:"terminal"`
}

// Link leads from an output to an input.
type Link struct {
	From End `json:"from"`
	To   End `json:"to"`
}

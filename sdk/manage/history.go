package manage

// HistoryList is what the module history keeps, as far as the token may see it. Times are Unix milliseconds.
type HistoryList struct {
	Now      int64 `json:"now"`
	KeepMs   int64 `json:"keep_ms"`
	MaxBytes int64 `json:"max_bytes"`
	Bytes    int64 `json:"bytes"`
	// Recording is the patterns of the outputs that it records.
	Recording []string `json:"recording"`
	// Problem says why nothing can be saved now, if that is so.
	Problem string `json:"problem,omitempty"`
	// Damaged names the file that has been set aside since the module started, if one has.
	Damaged   string         `json:"damaged,omitempty"`
	Terminals []KeptTerminal `json:"terminals"`
}

// KeptTerminal is what is kept of one terminal.
type KeptTerminal struct {
	Terminal string `json:"terminal"`
	From     int64  `json:"from"`
	To       int64  `json:"to"`
	Signals  int64  `json:"signals"`
	Keys     int64  `json:"keys"`
	Bytes    int64  `json:"bytes"`
	// KeepMs is the age at which its signals are deleted.
	KeepMs int64 `json:"keep_ms"`
}

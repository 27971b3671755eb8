// Package x holds what the host, the SDK and the bundled modules share. Nothing below it has a
// promise of compatibility: other programs use the packages beside it.
package x

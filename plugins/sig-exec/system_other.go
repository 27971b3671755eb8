//go:build !linux

package main

// requestBytesIn is FIONREAD on macOS and the BSDs.
const requestBytesIn = 0x4004667f

// descendants finds none here. They end with the module.
func descendants(int) []int { return nil }

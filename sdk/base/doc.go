// Package base holds small helpers that import nothing of ours, so that every layer may use them.
// Nothing below it has a promise of compatibility.
package base

// Package sighostpb is the generated Go form of the contract between the host and its modules,
// which the files in sighost/v1 define. Go modules use it through the SDK.
package sighostpb

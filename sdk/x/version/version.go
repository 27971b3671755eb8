// Package version names the release that a binary was built from.
package version

// Version is stamped by the Makefile.
var Version = "dev"

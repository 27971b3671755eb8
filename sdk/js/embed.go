// Package js holds the JavaScript client, for a module that serves it to browsers.
package js

import "embed"

// Files are the client's ES modules, under src/.
//
//go:embed src/*.js
var Files embed.FS

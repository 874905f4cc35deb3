// Package pibridge embeds the source that an emitted shim links, so that a
// pibridge binary can compile one with no checkout at hand.
package pibridge

import (
	"embed"
	"io/fs"
)

//go:embed go.mod go.sum schema bridge-runtime
var source embed.FS

// RuntimeSource returns the part of this module that a shim needs.
func RuntimeSource() fs.FS { return source }

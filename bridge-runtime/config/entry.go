// Package config reads server entries from the files and variables that people
// and hosts write them in.
package config

import (
	"time"

	"github.com/pibridge/pibridge/schema"
)

// Transport says how a server is reached.
type Transport string

// The transports.
const (
	Stdio Transport = "stdio"
	HTTP  Transport = "http"
	SSE   Transport = "sse"
)

// An Entry says how to reach one server. Its variables are expanded and its
// defaults filled in, so it holds secrets.
type Entry struct {
	Name string
	// Source names the file or variable that the entry came from.
	Source string
	// Problem, if set, says why this server cannot start and how to fix it,
	// as for an unset variable. It costs no other server anything.
	Problem string

	Transport Transport
	Command   string
	Args      []string
	Env       map[string]string
	Dir       string // absolute
	URL       string
	Headers   map[string]string
	OAuth     OAuth
	// Protocol is "2026-07-28" for a server that is not to be sent initialize.
	Protocol string

	Required       bool
	Eager          bool
	Timeout        time.Duration // of a call, renewed by progress
	StartupTimeout time.Duration
	// Sampling lets the server use pi's model.
	Sampling bool
	// ShareSession lets a server that declares pibridge/session be told about
	// the pi session that calls it.
	ShareSession bool

	schema.Options
}

// OAuth holds the sign-in settings of an HTTP server. All are optional.
type OAuth struct {
	ClientID, ClientSecret string
	Scope                  string
	CallbackPort           int
}

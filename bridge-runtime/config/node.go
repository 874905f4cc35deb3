package config

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Limits on one source. Claude Code's ~/.claude.json, which also keeps history,
// is the largest that people bring: a few megabytes, about ten levels deep.
const (
	maxBytes  = 8 << 20
	maxDepth  = 64
	maxValues = 250_000
)

var (
	errTooBig  = fmt.Errorf("larger than the limit of %d MiB", maxBytes>>20)
	errTooDeep = fmt.Errorf("nested past the limit of %d levels; keep the servers in a file of their own", maxDepth)
	errTooMany = fmt.Errorf("past the limit of %d values; keep the servers in a file of their own", maxValues)
)

// kind is the type of a node, in the words that messages use.
type kind string

const (
	null    kind = "null"
	boolean kind = "true or false"
	number  kind = "a number"
	text    kind = "text"
	list    kind = "a list"
	object  kind = "an object"
)

// A node is a JSON or TOML value. Unlike a Go map it keeps the order of keys,
// which decides among toolExposure patterns, and the digits of a number.
type node struct {
	kind  kind
	key   string  // in the enclosing object
	text  string  // of a scalar
	items []*node // of a list or object
}

// get returns the member called key, or nil if it is absent or null.
func (n *node) get(key string) *node {
	if n.is(object) {
		for _, member := range n.items {
			if member.key == key && member.kind != null {
				return member
			}
		}
	}
	return nil
}

// first returns the member with the first of these keys that is present.
func (n *node) first(keys ...string) *node {
	for _, key := range keys {
		if member := n.get(key); member != nil {
			return member
		}
	}
	return nil
}

func (n *node) is(k kind) bool { return n != nil && n.kind == k }

func (n *node) isScalar() bool { return n.is(text) || n.is(number) || n.is(boolean) }

// errorAt places err at a byte offset in data, as an editor counts.
func errorAt(data []byte, offset int, err error) error {
	before := data[:min(offset, len(data))]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return fmt.Errorf("line %d, column %d: %w", bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(line)+1, err)
}

// pasteAdvice names what a web page, a chat or a merge left at the start of
// rest, where a syntax error is. Some of it cannot be seen in an editor.
func pasteAdvice(rest string) string {
	switch first, _ := utf8.DecodeRuneInString(rest); {
	case strings.HasPrefix(rest, "<<<<<<<"):
		return "a merge is unfinished; resolve the conflict"
	case first == '`':
		return "remove the Markdown backticks"
	case strings.ContainsRune("“”‘’", first):
		return `use straight double quotes (")`
	case strings.ContainsRune(oddSpaces, first):
		return "a no-break or zero-width space is here; type a plain space"
	case first == '\r' && !strings.HasPrefix(rest, "\r\n"):
		return "a line ends in a lone carriage return; save the file with LF or CRLF"
	}
	return ""
}

// oddSpaces look like a plain space, or like nothing.
const oddSpaces = "\u00a0\u202f\u200b\ufeff\u3000"

package schema

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// SameJSON reports whether two values differ only in spacing, member order and
// the spelling of strings and fractions. Integers are compared by their digits.
func SameJSON(a, b jsontext.Value) bool {
	if len(a) == 0 || len(b) == 0 {
		return false
	}
	if bytes.Equal(a, b) {
		return true
	}
	a, b = a.Clone(), b.Clone()
	exact := jsontext.CanonicalizeRawInts(false)
	return a.Canonicalize(Lenient(), exact) == nil && b.Canonicalize(Lenient(), exact) == nil && bytes.Equal(a, b)
}

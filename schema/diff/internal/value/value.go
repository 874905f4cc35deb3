// Package value holds JSON values with exact numbers, as schemas need them.
//
// A value is nil, a bool, a *big.Rat, a string, a []any or a map[string]any.
package value

import (
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/pibridge/pibridge/schema/internal/tree"
)

// maxDigits bounds a number's length and exponent. It is well past a float64's
// range, and keeps 1e999999999 from being multiplied out.
const maxDigits = 1000

// Of returns the value of a node. It fails only on a number past the limit.
func Of(n *tree.Node) (v any, err error) {
	switch n.Kind {
	case '"':
		return n.Text, nil
	case '0':
		return number(n.Text)
	case 't', 'f':
		return n.Kind == 't', nil
	case '[':
		items := make([]any, len(n.Items))
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = Of(n.Items[i])
		}
		return items, err
	case '{':
		members := make(map[string]any, len(n.Members))
		for i := 0; i < len(n.Members) && err == nil; i++ {
			members[n.Members[i].Name], err = Of(n.Members[i].Value)
		}
		return members, err
	default:
		return v, nil
	}
}

func number(text string) (any, error) {
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	power, _ := strconv.Atoi(exponent) // 0 if absent, and clamped if huge
	if len(text) > maxDigits || power > maxDigits || power < -maxDigits {
		return nil, fmt.Errorf("a number has more than %d digits", maxDigits)
	}
	n, ok := new(big.Rat).SetString(text)
	if !ok {
		return nil, errors.New("a number is malformed")
	}
	return n, nil
}

// Text returns compact JSON that is the same for all spellings of one value.
func Text(v any) string { return string(appendValue(nil, v)) }

// NodeText returns the [Text] of a node, and "" for one that is absent.
func NodeText(n *tree.Node) string {
	if n == nil {
		return ""
	}
	v, err := Of(n)
	if err != nil {
		return string(n.Append(nil))
	}
	return Text(v)
}

// Canonical returns the [Text] of some JSON, or the JSON itself if it is past
// a limit.
func Canonical(data []byte) string {
	n, err := tree.Parse(data)
	if err != nil {
		return string(data)
	}
	return NodeText(n)
}

func appendValue(out []byte, v any) []byte {
	switch v := v.(type) {
	case bool:
		return strconv.AppendBool(out, v)
	case string:
		return tree.AppendString(out, v)
	case *big.Rat:
		digits, _ := v.FloatPrec() // exact: all numbers here are decimals
		return append(out, v.FloatString(digits)...)
	case []any:
		out = append(out, '[')
		for i, item := range v {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendValue(out, item)
		}
		return append(out, ']')
	case map[string]any:
		out = append(out, '{')
		for i, key := range Keys(v) {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendValue(append(appendValue(out, key), ':'), v[key])
		}
		return append(out, '}')
	default:
		return append(out, "null"...)
	}
}

// Weigh takes about the length of v's text from room, and returns the rest. It
// stops once that is negative: a value whose parts are shared can be vast.
func Weigh(v any, room int) int {
	switch v := v.(type) {
	case string:
		room -= len(v)
	case []any:
		for i := 0; i < len(v) && room >= 0; i++ {
			room = Weigh(v[i], room)
		}
	case map[string]any:
		for key, member := range v {
			if room >= 0 {
				room = Weigh(member, room-len(key))
			}
		}
	}
	return room - len(`"",`)
}

// Keys returns the sorted keys of all the maps, each once.
func Keys[T any](all ...map[string]T) []string {
	var keys []string
	for _, m := range all {
		keys = slices.AppendSeq(slices.Grow(keys, len(m)), maps.Keys(m))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Pointer returns base with the tokens appended, escaped for a JSON Pointer.
func Pointer(base string, tokens ...string) string {
	pointer := jsontext.Pointer(base)
	for _, token := range tokens {
		pointer = pointer.AppendToken(token)
	}
	return string(pointer)
}

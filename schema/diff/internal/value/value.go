// Package value holds JSON values with exact numbers, as schemas need them.
//
// A value is nil, a bool, a *big.Rat, a string, a []any or a map[string]any.
package value

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/pibridge/pibridge/schema"
)

// maxDigits bounds a number's length and exponent. It is well past a float64's
// range, and keeps 1e999999999 from being multiplied out.
const maxDigits = 1000

// Parse reads one JSON value. Of repeated keys the last wins, as in JavaScript.
func Parse(data []byte) (any, error) {
	return read(jsontext.NewDecoder(bytes.NewBuffer(data), schema.Lenient()))
}

func read(dec *jsontext.Decoder) (any, error) {
	token, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '"':
		return token.String(), nil
	case '0':
		return number(token.String())
	case 't', 'f':
		return token.Bool(), nil
	case '[':
		return readArray(dec)
	case '{':
		return readObject(dec)
	default:
		return nil, nil
	}
}

func readArray(dec *jsontext.Decoder) (any, error) {
	items := []any{}
	for dec.PeekKind() != ']' {
		item, err := read(dec)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := dec.ReadToken()
	return items, err
}

func readObject(dec *jsontext.Decoder) (any, error) {
	members := map[string]any{}
	for dec.PeekKind() != '}' {
		token, err := dec.ReadToken()
		if err != nil {
			return nil, err
		}
		key := token.String()
		if members[key], err = read(dec); err != nil {
			return nil, err
		}
	}
	_, err := dec.ReadToken()
	return members, err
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

// Canonical returns the [Text] of some JSON, or the JSON itself if [Parse]
// refuses it.
func Canonical(data []byte) string {
	v, err := Parse(data)
	if err != nil {
		return string(data)
	}
	return Text(v)
}

func appendValue(out []byte, v any) []byte {
	switch v := v.(type) {
	case bool:
		return strconv.AppendBool(out, v)
	case string:
		out, _ = jsontext.AppendQuote(out, v) // invalid UTF-8 is replaced
		return out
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

package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

// parseJSON reads JSON that may have comments and trailing commas.
func parseJSON(data []byte) (*node, error) {
	if err := checkJSONLimits(data); err != nil {
		return nil, err
	}
	// hujson wants a newline after a closing line comment.
	value, err := hujson.Parse(append(data[:len(data):len(data)], '\n'))
	if err != nil {
		return nil, explainJSON(data, err)
	}
	return fromJSON(value), nil
}

// checkJSONLimits runs first because hujson recurses and allocates without bound.
func checkJSONLimits(data []byte) error {
	depth, values := 0, 0
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '"':
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
		case '/':
			i += commentLength(data[i:]) - 1
		case '[', '{':
			depth++
			values++
		case ']', '}':
			depth--
		case ',':
			values++
		}
		if depth > maxDepth {
			return errorAt(data, i, errTooDeep)
		}
		if values > maxValues {
			return errorAt(data, i, errTooMany)
		}
	}
	return nil
}

// commentLength measures the comment that data opens with, or a lone slash.
func commentLength(data []byte) int {
	var end string
	switch {
	case bytes.HasPrefix(data, []byte("//")):
		end = "\n"
	case bytes.HasPrefix(data, []byte("/*")):
		end = "*/"
	default:
		return 1
	}
	_, rest, _ := bytes.Cut(data[2:], []byte(end))
	return len(data) - len(rest)
}

func fromJSON(value hujson.Value) *node {
	switch v := value.Value.(type) {
	case *hujson.Object:
		n := &node{kind: object}
		for _, member := range v.Members {
			item := fromJSON(member.Value)
			item.key = fromJSON(member.Name).text
			n.items = append(n.items, item)
		}
		return n
	case *hujson.Array:
		n := &node{kind: list}
		for _, element := range v.Elements {
			n.items = append(n.items, fromJSON(element))
		}
		return n
	case hujson.Literal:
		switch v.Kind() {
		case '"':
			unquoted, _ := jsontext.AppendUnquote(nil, v) // a lone surrogate becomes U+FFFD
			return &node{kind: text, text: string(unquoted)}
		case '0':
			return &node{kind: number, text: string(v)}
		case 't', 'f':
			return &node{kind: boolean, text: string(v)}
		}
	}
	return &node{kind: null}
}

// explainJSON words a syntax error afresh, since hujson's own words quote the
// value at fault, which may be a secret. Only its message has the position.
func explainJSON(data []byte, err error) error {
	var line, column int
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d:", &line, &column) // else the file's start
	rest := data
	for range line - 1 {
		_, rest, _ = bytes.Cut(rest, []byte("\n"))
	}
	rest = rest[min(max(column-1, 0), len(rest)):]
	return errorAt(data, len(data)-len(rest), errors.New("not valid JSON: "+jsonAdvice(string(rest), err)))
}

// jsonAdvice says what is wrong at the start of rest.
func jsonAdvice(rest string, err error) string {
	starts := func(prefix string) bool { return strings.HasPrefix(rest, prefix) }
	says := func(words string) bool { return strings.Contains(err.Error(), words) }
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return "it ends too soon; close the open quote, bracket or comment"
	case pasteAdvice(rest) != "":
		return pasteAdvice(rest)
	case starts("'"):
		return `use straight double quotes (")`
	case starts("#"):
		return "start a comment with //"
	case says("invalid literal") && starts(`"`):
		return `this text has a line break, a tab or a lone backslash; close its quote, or write \n, \t or \\`
	case says("invalid literal"):
		return "put text in double quotes (TOML is read only from a file named *.toml)"
	case says("after object name"):
		return "expected a colon"
	case says("after object value") || says("after array value"):
		return "expected a comma or a closing bracket"
	case says("after top-level value"):
		return "more follows the end; put everything in one { }"
	default:
		return "expected a key or a value"
	}
}

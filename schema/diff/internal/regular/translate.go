package regular

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Classes that ECMA-262 and RE2 define differently, as the insides of brackets.
const (
	space = `\t-\r \xa0\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}`

	notSpace = `\x00-\x08\x0e-\x1f!-\x9f\xa1-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}` +
		`\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff}`

	lineEnd  = `\n\r\x{2028}\x{2029}`
	anything = `\x00-\x{10ffff}`
)

// A translator respells an ECMA-262 pattern for regexp/syntax. It refuses all
// that it is not sure of, which includes lookaround and backreferences.
type translator struct {
	rest    string
	refused bool
}

func translate(source string) (string, bool) {
	t := &translator{rest: source}
	var out strings.Builder
	for t.rest != "" && !t.refused {
		out.WriteString(t.token())
	}
	return out.String(), !t.refused
}

func (t *translator) next() rune {
	r, size := utf8.DecodeRuneInString(t.rest)
	t.refused = t.refused || size == 0
	t.rest = t.rest[size:]
	return r
}

func (t *translator) skip(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) until(end string) string {
	text, rest, found := strings.Cut(t.rest, end)
	t.rest, t.refused = rest, t.refused || !found
	return text
}

func (t *translator) token() string {
	switch {
	case t.skip(`\b`):
		return `\b`
	case t.skip(`\B`):
		return `\B`
	case t.skip(`\`):
		inside, _ := t.escape()
		return "[" + inside + "]"
	case t.skip("."):
		return "[^" + lineEnd + "]"
	case t.skip("["):
		return t.class()
	case t.skip("("):
		return t.group()
	case t.skip("{"):
		// RE2 reads a count with a leading zero as plain text.
		counts, _, _ := strings.Cut(t.rest, "}")
		for count := range strings.SplitSeq(counts, ",") {
			t.refused = t.refused || len(count) > 1 && count[0] == '0'
		}
		return "{"
	default:
		return string(t.next())
	}
}

func (t *translator) group() string {
	switch {
	case t.skip("?:"):
	case t.skip("?<="), t.skip("?<!"):
		t.refused = true
	case t.skip("?<"):
		t.until(">")
	case t.skip("?"):
		t.refused = true
	}
	return "(?:"
}

func (t *translator) class() string {
	switch {
	case t.skip("]"):
		return "[^" + anything + "]"
	case t.skip("^]"):
		return "[" + anything + "]"
	}
	var out strings.Builder
	out.WriteByte('[')
	if t.skip("^") {
		out.WriteByte('^')
	}
	for !t.refused && !t.skip("]") {
		from, single := t.classAtom()
		out.WriteString(from)
		if strings.HasPrefix(t.rest, "-]") || !t.skip("-") {
			continue
		}
		if to, alsoSingle := t.classAtom(); single && alsoSingle {
			out.WriteString("-" + to)
		} else { // in [\w-.] the dash is itself
			out.WriteString(literal('-') + to)
		}
	}
	return out.String() + "]"
}

func (t *translator) classAtom() (inside string, single bool) {
	if t.skip(`\`) {
		return t.escape()
	}
	return literal(t.next()), true
}

// escape reads what follows a backslash, and reports if it is one character.
func (t *translator) escape() (inside string, single bool) {
	switch r := t.next(); r {
	case 'd', 'D', 'w', 'W':
		return `\` + string(r), false
	case 's':
		return space, false
	case 'S':
		return notSpace, false
	case 'p', 'P':
		t.refused = t.refused || !t.skip("{")
		name := t.until("}")
		t.refused = t.refused || unicode.Categories[name] == nil
		return `\` + string(r) + "{" + name + "}", false
	case 'f', 'n', 'r', 't', 'v':
		return `\` + string(r), true
	case 'b':
		return literal('\b'), true
	case '0':
		t.refused = t.refused || t.rest != "" && unicode.IsDigit(rune(t.rest[0]))
		return literal(0), true
	case 'x':
		return t.hex(t.take(len("FF"))), true
	case 'u':
		if t.skip("{") {
			return t.hex(t.until("}")), true
		}
		return t.hex(t.take(len("FFFF"))), true
	default:
		t.refused = t.refused || unicode.IsLetter(r) || unicode.IsDigit(r)
		return literal(r), true
	}
}

func (t *translator) take(n int) string {
	if len(t.rest) < n {
		t.refused = true
		return ""
	}
	text := t.rest[:n]
	t.rest = t.rest[n:]
	return text
}

func (t *translator) hex(digits string) string {
	const runeBits = 21
	code, err := strconv.ParseUint(digits, 16, runeBits)
	t.refused = t.refused || err != nil || utf16.IsSurrogate(rune(code))
	return literal(rune(code))
}

func literal(r rune) string { return fmt.Sprintf(`\x{%x}`, r) }

// Split takes apart a pattern that opens with lookaheads, as zod's for e-mail
// does: ^(?=a)(?!b)c matches just where ^a and ^c do, and ^b does not. Any
// other pattern comes back whole.
func Split(source string) (match, avoid []string) {
	t := &translator{rest: source}
	if !t.skip("^") || !strings.HasPrefix(t.rest, "(?") {
		return []string{source}, nil
	}
	for !t.refused && (strings.HasPrefix(t.rest, "(?=") || strings.HasPrefix(t.rest, "(?!")) {
		if t.take(len("(?=")) == "(?=" {
			match = append(match, "^(?:"+t.balanced())
		} else {
			avoid = append(avoid, "^(?:"+t.balanced())
		}
	}
	match = append(match, "^(?:"+t.rest+")")
	for t.rest != "" && !t.refused {
		switch t.token() {
		case "(?:":
			t.balanced()
		case "|", ")": // the lookaheads would hold for the first alternative only
			t.refused = true
		}
	}
	if t.refused || len(match)+len(avoid) == 1 {
		return []string{source}, nil
	}
	return match, avoid
}

// balanced reads up to and including the parenthesis that closes a group.
func (t *translator) balanced() string {
	start := t.rest
	for depth := 1; depth > 0 && !t.refused; {
		switch t.token() {
		case "(?:":
			depth++
		case ")":
			depth--
		}
	}
	return start[:len(start)-len(t.rest)]
}

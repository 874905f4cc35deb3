// Package regular reasons about ECMA-262 patterns as automata. It finds the
// shortest string that some patterns match and others do not, or shows that
// there is none.
package regular

import (
	"regexp"
	"regexp/syntax"
	"time"

	"github.com/dlclark/regexp2/v2"
)

const (
	// maxSource bounds a pattern that becomes an automaton. Zod's longest, for
	// IPv6, has about 700 characters.
	maxSource = 8 << 10
	// maxInstructions bounds the automaton, which repeat counts multiply.
	maxInstructions = 20_000
	// matchTimeout bounds one backtracking match.
	matchTimeout = 500 * time.Millisecond
	// stepsPerMillisecond is what time spent backtracking costs a budget.
	stepsPerMillisecond = 5000
)

// A Pattern is a compiled pattern. It is not safe for concurrent use.
type Pattern struct {
	program      *syntax.Prog // nil if the pattern is not regular
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp
}

// Compile never fails: a malformed pattern just has no known matches.
func Compile(source string) *Pattern {
	if p := compileRegular(source); p != nil {
		return p
	}
	re, err := regexp2.Compile(source, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		re, err = regexp2.Compile(source, regexp2.ECMAScript)
	}
	if err != nil {
		return &Pattern{}
	}
	re.MatchTimeout = matchTimeout
	return &Pattern{backtracking: re}
}

func compileRegular(source string) *Pattern {
	if len(source) > maxSource {
		return nil
	}
	translated, ok := translate(source)
	parsed, err := syntax.Parse(translated, syntax.Perl)
	if !ok || err != nil || size(parsed) > maxInstructions {
		return nil
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return nil
	}
	linear, err := regexp.Compile(translated)
	if err != nil {
		return nil
	}
	return &Pattern{program: program, linear: linear}
}

// size estimates a program's length without building it.
func size(re *syntax.Regexp) int {
	total := 1
	if re.Op == syntax.OpLiteral {
		total = len(re.Rune)
	}
	for _, sub := range re.Sub {
		total += size(sub)
	}
	return total * max(1, re.Min, re.Max)
}

// Regular reports whether the pattern can be part of a [Query].
func (p *Pattern) Regular() bool { return p.program != nil }

// Match reports whether the pattern matches somewhere in text, if that is
// known. It charges its work to spend.
func (p *Pattern) Match(text string, spend func(steps int)) (matched, known bool) {
	const pairsPerStep = 256 // of a character and an instruction, most of which are idle
	switch {
	case p.linear != nil:
		spend(len(text) * len(p.program.Inst) / pairsPerStep)
		return p.linear.MatchString(text), true
	case p.backtracking != nil:
		start := time.Now()
		matched, err := p.backtracking.MatchString(text)
		spend(int(time.Since(start).Milliseconds()) * stepsPerMillisecond)
		return matched, err == nil
	default:
		return false, false
	}
}

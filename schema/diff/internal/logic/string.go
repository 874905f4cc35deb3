package logic

import (
	"math"
	"strings"

	"github.com/pibridge/pibridge/schema/diff/internal/regular"
)

const (
	// maxStringLength bounds a string that is made only to be long enough.
	maxStringLength = 1<<20 + 1
	// maxGuesses is how many strings are tried against patterns that are not
	// regular, which can only be run and not reasoned about.
	maxGuesses = 12
)

// A sizes is a range of lengths.
type sizes struct{ min, max int }

func sizesOf(literals []literal) sizes {
	r := sizes{0, math.MaxInt}
	for _, l := range literals {
		if l.op == opSize && l.holds {
			r.min = max(r.min, l.n)
		} else if l.op == opSize {
			r.max = min(r.max, l.n-1)
		}
	}
	return r
}

func (s *Solver) findString(literals []literal) Result {
	size := sizesOf(literals)
	if size.min > size.max {
		return none
	}
	if result := s.guess(literals, size); result.Answer == Yes {
		return result
	}
	query := s.query(literals, size)
	if size.min > maxStringLength && len(query.Match) == 0 {
		return unknown
	}
	for range maxGuesses {
		text, ok := regular.Shortest(query, s.Spend)
		if !ok {
			return none
		}
		switch s.fits(literals, text) {
		case Yes:
			return found(text)
		case Maybe:
			return unknown
		case No:
			query.Except = append(query.Except, text)
		}
	}
	return s.lastGuess(literals)
}

// guess tries the preferred strings, then plain ones, which settles most goals
// that have no pattern.
func (s *Solver) guess(literals []literal, size sizes) Result {
	excluded := 0
	for _, l := range literals {
		if l.op == opPrefer && s.fits(literals, l.name) == Yes {
			return found(l.name)
		}
		excluded += len(l.values)
	}
	if size.min > maxStringLength {
		return unknown
	}
	s.Spend(size.min / bytesPerStep)
	for _, n := range []int{0, 1, excluded} {
		text := letters(n)
		text = strings.Repeat("a", max(size.min-len(text), 0)) + text
		if s.fits(literals, text) == Yes {
			return found(text)
		}
	}
	return unknown
}

// letters returns the nth of a, b, … z, ba, bb, …
func letters(n int) string {
	const alphabet = "abcdefghijklmnopqrstuvwxyz"
	if n < len(alphabet) {
		return alphabet[n : n+1]
	}
	return letters(n/len(alphabet)) + letters(n%len(alphabet))
}

// lastGuess tries strings of the sorts that lookarounds tend to ask about.
func (s *Solver) lastGuess(literals []literal) Result {
	result := unknown
	result.or(s.pick(String, literals, "", "aa", "A", "0", " ", "-", "a-b", "a.b", "a b", "/a", "abab",
		"Aa0!Aa0!", "Aa0!Aa0!Aa0!Aa0!", "user@example.com", "https://example.com/"))
	return result
}

// query describes the strings that fit, less any pattern that is not regular.
func (s *Solver) query(literals []literal, size sizes) regular.Query {
	q := regular.Query{Min: size.min, Max: size.max}
	for _, l := range literals {
		for _, v := range l.values {
			if text, ok := v.(string); ok {
				q.Except = append(q.Except, text)
			}
		}
		switch {
		case l.op != opMatch || !s.compiled(l.Formula).Regular():
		case l.holds:
			q.Match = append(q.Match, l.pattern)
		default:
			q.Avoid = append(q.Avoid, l.pattern)
		}
	}
	return q
}

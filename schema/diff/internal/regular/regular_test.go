package regular

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dlclark/regexp2/v2"
)

func free(int) {}

// randomPattern mixes the constructs on which ECMA-262 and RE2 could differ.
func randomPattern(r *rand.Rand, depth int) string {
	atoms := []string{
		"a", "b", "A", "-", ".", `\.`, `\d`, `\w`, `\W`, `\s`, `\S`, "[ab]", "[^a]", "[Aa]", `[\w-]`, `[^\s]`, `[\S]`, "[a-c1]",
		"[^]", "[]", `[[]`, `\u0061`, `\x2d`, `\n`, `\p{Lu}`, "é",
	}
	var out strings.Builder
	for range 1 + r.IntN(3) {
		switch n := r.IntN(10); {
		case n == 0:
			out.WriteString([]string{"^", "$", `\b`, `\B`}[r.IntN(4)])
			continue
		case n < 3 && depth > 0:
			out.WriteString([]string{"(", "(?:"}[r.IntN(2)] + randomPattern(r, depth-1) + "|" + randomPattern(r, depth-1) + ")")
		default:
			out.WriteString(atoms[r.IntN(len(atoms))])
		}
		out.WriteString([]string{"", "", "", "*", "+", "?", "{2}", "{1,2}?"}[r.IntN(8)])
	}
	return out.String()
}

// shortTexts returns every string of up to three of some telling characters.
func shortTexts() []string {
	texts := []string{""}
	for i := 0; len([]rune(texts[i])) < 3; i++ {
		for _, r := range "abA1-. \n\u00a0[" {
			texts = append(texts, texts[i]+string(r))
		}
	}
	return texts
}

// ecma returns a matcher that shares no code with the automata.
func ecma(t *testing.T, source string) func(string) bool {
	t.Helper()
	re, err := regexp2.Compile(source, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		t.Fatal(err)
	}
	return func(text string) bool {
		matched, err := re.MatchString(text)
		if err != nil {
			t.Fatal(err)
		}
		return matched
	}
}

func TestShortestAgreesWithBacktracking(t *testing.T) {
	r, texts := rand.New(rand.NewPCG(1, 1)), shortTexts()
	var some, none int
	for range 400 {
		match, avoid := "^"+randomPattern(r, 1)+"$", randomPattern(r, 1)
		q := Query{
			Match: []*Pattern{Compile(match)}, Avoid: []*Pattern{Compile(avoid)},
			Min: r.IntN(2), Max: 2 + r.IntN(8), Except: []string{"a", "aa", "A"},
		}
		if !q.Match[0].Regular() || !q.Avoid[0].Regular() {
			t.Fatalf("%s or %s is not regular", match, avoid)
		}
		matches, avoids := ecma(t, match), ecma(t, avoid)
		answers := func(text string) bool {
			length := len([]rune(text))
			return q.Min <= length && length <= q.Max && !slices.Contains(q.Except, text) && matches(text) && !avoids(text)
		}
		got, ok := Shortest(q, free)
		i := slices.IndexFunc(texts, answers)
		if ok && !answers(got) || i >= 0 && (!ok || len([]rune(got)) > len([]rune(texts[i]))) {
			t.Fatalf("match %s, avoid %s, %d to %d: got %q, %t; by trial %q", match, avoid, q.Min, q.Max, got, ok, texts[max(i, 0)])
		}
		if ok {
			some++
		} else {
			none++
		}
	}
	if some < 50 || none < 50 {
		t.Errorf("%d queries had an answer and %d had none", some, none)
	}
}

func TestSplitKeepsTheMeaning(t *testing.T) {
	for source, parts := range map[string]int{
		`^(?!\.)(?!.*\.\.)[\w.]+$`: 3,
		`^(?=.*\d)(?=.*(a|[)]))`:   3,
		`^(?!a)(b|1)`:              2,
		`^(?!a)b|a`:                1,
		`^(?=(a))\1`:               1,
		`^(?:a)b`:                  1,
		`(?!a)b`:                   1,
	} {
		match, avoid := Split(source)
		if len(match)+len(avoid) != parts {
			t.Errorf("%s: got %q and %q", source, match, avoid)
		}
		whole := ecma(t, source)
		for _, text := range shortTexts() {
			want := whole(text)
			is := func(wanted bool) func(string) bool {
				return func(part string) bool { return ecma(t, part)(text) == wanted }
			}
			if got := !slices.ContainsFunc(match, is(false)) && !slices.ContainsFunc(avoid, is(true)); got != want {
				t.Errorf("%s on %q: got %t", source, text, got)
			}
		}
	}
}

func TestDoubtfulPatternsAreNotRegular(t *testing.T) {
	for _, source := range []string{`(a)\1`, `a(?=b)`, `(?<!a)b`, `(?i)a`, `\Aa\z`, `a{01}`, `\ud83d\ude00`, `[a`, `\`, `\p{Greek}`, `(a{1000}){1000}`} {
		if Compile(source).Regular() {
			t.Errorf("%s is taken as regular", source)
		}
	}
}

package diff_test

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/pibridge/pibridge/schema/diff"
)

var (
	seed  = flag.Uint64("seed", 1, "the seed of the random schemas")
	pairs = flag.Int("pairs", 500, "how many pairs of random schemas to compare")
)

// TestRandomPairs checks each proof against generated inputs, and each example
// against the library.
func TestRandomPairs(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(*seed, 0))}
	var values []any
	for _, v := range append(several(g, 400, 400, func() any { return g.value(3) }), someScalars...) {
		parsed, _ := jsonschema.UnmarshalJSON(strings.NewReader(jsonText(v)))
		values = append(values, parsed)
	}
	counts, inputs := map[diff.Level]int{}, 0
	for range *pairs {
		first := g.schema(3, false)
		second := g.mutate(first)
		if g.IntN(5) == 0 {
			second = g.schema(2, false)
		}
		before, after := jsonText(first), jsonText(second)
		if g.IntN(2) == 0 {
			before, after = after, before
		}
		findings := compareMember(t, "inputSchema", before, after, strict)
		counts[verdict(findings)]++
		for _, f := range findings {
			if f.Level == diff.Breaking && !separates(before, after, string(f.Example)) {
				t.Fatalf("%s\n%s\nare not told apart by %s", before, after, f.Example)
			}
			// Only a limit excuses the solver here, not a value that the validator rejects.
			if f.Level == diff.Unknown && strings.Contains(f.Message, "confirm") {
				t.Fatalf("%s\n%s\n%s", before, after, f.Message)
			}
		}
		if verdict(findings) == diff.Compatible {
			inputs += checkProof(t, before, after, values)
		}
		// The default assumptions only ever take inputs away.
		if relaxed := compareMember(t, "inputSchema", before, after, diff.Options{}); verdict(findings) == diff.Compatible && verdict(relaxed) != diff.Compatible {
			t.Fatalf("%s\n%s\n%s", before, after, text(relaxed))
		}
	}
	t.Logf("verdicts %v; %d valid old inputs tried on the compatible pairs", counts, inputs)
	if counts[diff.Compatible] < *pairs/4 || counts[diff.Breaking] < *pairs/4 || counts[diff.Unknown] > *pairs/100 {
		t.Errorf("verdicts are too one-sided to show anything: %v", counts)
	}
}

// checkProof returns how many of the values the old schema accepts.
func checkProof(t *testing.T, before, after string, values []any) int {
	t.Helper()
	old, err := oracle(before)
	if err != nil {
		t.Fatal(before, err)
	}
	now, err := oracle(after)
	if err != nil {
		t.Fatal(after, err)
	}
	valid := slices.DeleteFunc(slices.Clone(values), func(v any) bool { return old.Validate(v) != nil })
	for _, v := range valid {
		if now.Validate(v) != nil {
			t.Fatalf("%s\n%s\nare called compatible, but %s breaks", before, after, jsonText(v))
		}
	}
	return len(valid)
}

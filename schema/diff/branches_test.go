package diff_test

import (
	"strings"
	"testing"

	"github.com/pibridge/pibridge/schema/diff"
)

func anyOf(branches ...string) string { return `{"anyOf":[` + strings.Join(branches, ",") + `]}` }

// variant returns one branch of a discriminated union.
func variant(kind, properties string, keywords ...string) string {
	return takes(strings.TrimSuffix(`"k":{"const":"`+kind+`"},`+properties, ","), append(keywords, `"required":["k"]`)...)
}

func TestChangesWithinOneBranch(t *testing.T) {
	const on, off, f = `"f":{"default":true}`, `"f":{"default":false}`, `"f":{"type":"string"}`
	needs := func(name, properties string) string { return takes(properties, `"required":["`+name+`"]`) }
	for _, c := range []struct{ before, after, rules, says string }{
		{anyOf(variant("a", on), variant("b", on)), anyOf(variant("a", on), variant("b", `"f":{}`)), "default-changed", "removed: true"},
		{anyOf(needs("x", on), needs("y", off)), anyOf(needs("x", off), needs("y", on)), "default-changed", "from true to false"},
		{
			anyOf(`{"type":"string","description":"name"}`, `{"type":"integer","description":"id"}`),
			anyOf(`{"type":"string","description":"id"}`, `{"type":"integer","description":"name"}`), "description-changed", "[-id-]{+name+}",
		},
		{
			`{"if":{"const":1},"then":{"description":"keeps"},"else":{"description":"deletes"}}`,
			`{"if":{"const":1},"then":{"description":"deletes"},"else":{"description":"keeps"}}`, "description-changed", "[-deletes-]{+keeps+}",
		},
		{anyOf(variant("a", f), variant("b", f)), anyOf(variant("a", f), variant("b", ``)), "parameter-removed", "/anyOf/1/properties/f"},
		{anyOf(variant("a", f), variant("b", ``)), anyOf(variant("a", ``), variant("b", f)), "parameter-removed", "in one branch"},
		{anyOf(variant("a", f, closed), variant("b", f, closed)), anyOf(variant("a", f, closed), variant("b", ``, closed)), "input-narrowed", "u.f is no longer accepted"},
	} {
		expect(t, compareMember(t, "inputSchema", takes(`"u":`+c.before), takes(`"u":`+c.after), diff.Options{}), c.rules, c.says)
	}
}

func TestRespeltBranchesAreNoFinding(t *testing.T) {
	const f = `"f":{"type":"string","description":"d"}`
	base := `"$defs":{"base":` + takes(f) + `,"class":{"type":"string","description":"class"}}`
	extends := func(kind string) string { return `{"allOf":[{"$ref":"#/$defs/base"},` + variant(kind, ``) + `]}` }
	for _, spellings := range [][]string{
		{anyOf(variant("a", f), variant("b", f), variant("c", ``)), anyOf(variant("c", ``), extends("b"), extends("a"))},
		{anyOf(variant("a", f), variant("b", f)), takes(f, `"oneOf":[`+variant("a", ``)+","+variant("b", ``)+`]`)},
		{ // Pydantic before and after 2.9
			`{"allOf":[{"$ref":"#/$defs/class"}],"description":"here"}`, `{"$ref":"#/$defs/class","description":"here"}`,
		},
	} {
		for _, before := range spellings {
			for _, after := range spellings {
				expect(t, compareMember(t, "inputSchema", takes(`"u":`+before, base), takes(`"u":`+after, base), diff.Options{}), "")
			}
		}
	}
}

func TestOverriddenDescriptions(t *testing.T) {
	const a = `"a":{"type":"string","description":"x"},`
	class := func(text string) string {
		return takes(`"b":{"$ref":"#/$defs/c","description":"here"}`, `"$defs":{"c":{"description":"`+text+`"}}`)
	}
	expect(t, compareMember(t, "inputSchema", class("old"), class("new"), diff.Options{}), "description-changed", "[-old-]{+new+}")
	expect(t, compareMember(t, "inputSchema", takes(a+`"b":{"type":"string","description":"y"}`),
		takes(a+`"b":{"$ref":"#/properties/a","description":"y"}`), diff.Options{}), "")
}

func TestAFieldOfAnotherBranchIsNotUnknown(t *testing.T) {
	const text, number, id = `"n":{"type":"string"}`, `"n":{"type":"integer"}`, `"id":{}`
	shut := func(properties string) string { return takes(properties, closed) }
	for _, c := range []struct {
		before, after string
		want          diff.Level
	}{
		{anyOf(shut(id), shut(number)), anyOf(shut(id), shut(text)), diff.Breaking},
		{anyOf(shut(`"o":`+shut(id)), shut(`"o":`+shut(number))), anyOf(shut(`"o":`+shut(id)), shut(`"o":`+shut(text))), diff.Breaking},
		{anyOf(shut(id), shut(number)), anyOf(shut(id+","+number), shut(number)), diff.Compatible},
		{anyOf(variant("a", id, closed), variant("b", number, closed)), anyOf(variant("a", text, closed), variant("b", number, closed)), diff.Compatible},
	} {
		expectVerdict(t, "outputSchema", takes(`"r":`+c.before), takes(`"r":`+c.after), diff.Options{}, c.want)
	}
}

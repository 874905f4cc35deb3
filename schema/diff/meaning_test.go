package diff_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pibridge/pibridge/schema/diff"
)

const draft7 = `"$schema":"http://json-schema.org/draft-07/schema#"`

// Each of these accepts all that the one before it does, and more.
var chains = map[string][]string{
	"types":    {`false`, `{"type":"integer"}`, `{"type":"number"}`, `{"type":["number","null"]}`, `{}`},
	"enums":    {`{"const":1.0}`, `{"enum":[1,2]}`, `{"type":"integer","minimum":1,"maximum":3}`, `{"enum":[1,2,3,"a"]}`},
	"booleans": {`{"const":true}`, `{"type":"boolean"}`, `{"enum":[true,false,null]}`},
	"compound": {`{"const":{"a":[1]}}`, `{"enum":[{"a":[1]},{"a":[]}]}`, `{"required":["a"],"maxProperties":1}`},
	"bounds":   {`{"exclusiveMinimum":0.1,"maximum":0.2}`, `{"minimum":0.1,"maximum":0.2}`, `{"exclusiveMinimum":0.0999999}`},
	"big":      {`{"maximum":9007199254740992}`, `{"maximum":9007199254740993}`, `{"maximum":1e308}`},
	"steps":    {`{"allOf":[{"multipleOf":0.4},{"multipleOf":0.6}]}`, `{"multipleOf":0.3}`, `{"multipleOf":0.01}`},
	"lengths":  {`{"minLength":2,"maxLength":5000}`, `{"minLength":1,"maxLength":5000}`, `{"maxLength":100000}`, `{}`},
	"patterns": {
		`{"enum":["ab-12"]}`, `{"pattern":"^[a-z]{2}-\\d{2}$"}`, `{"pattern":"^[a-z]+-[0-9]+$"}`,
		`{"pattern":"^[\\w-]+$","minLength":3}`, `{"pattern":"\\S"}`,
	},
	"long patterns": {`{"pattern":"^[a-f0-9]+$","maxLength":1000}`, `{"pattern":"^[a-f0-9]+$","maxLength":2000}`},
	"required":      {`{"required":["a","b"]}`, `{"required":["a"]}`, `{"minProperties":1}`},
	"dependent": {
		`{"dependentSchemas":{"a":{"required":["b","c"]}}}`, `{"dependentRequired":{"a":["b"]}}`,
		`{` + draft7 + `,"dependencies":{"a":{"minProperties":2}}}`,
	},
	"other properties": {
		`{"properties":{"x-a":{"type":"integer"}},"additionalProperties":false}`,
		`{"patternProperties":{"^x-":{"type":"integer"}},"additionalProperties":false}`,
		`{"propertyNames":{"minLength":2},"additionalProperties":{"type":"number"}}`,
	},
	"classes of names": {
		`{"additionalProperties":{"type":"null"}}`, `{"patternProperties":{"^[a-x]":{"type":"null"}}}`, `{"patternProperties":{"^[a-w]":{"type":"null"}}}`,
	},
	"repeats":   {`{"prefixItems":[{"const":1},{"const":2}],"maxItems":2}`, `{"uniqueItems":true}`, `{"anyOf":[{"uniqueItems":true},{"items":{"type":"null"}}]}`},
	"few names": {`{"propertyNames":{"enum":["a","b"]}}`, `{"maxProperties":2}`},
	"tuples": {
		`{` + draft7 + `,"items":[{"type":"integer"},{"type":"string"}],"additionalItems":false}`,
		`{"prefixItems":[{"type":"number"}],"items":{"type":"string"}}`, `{"items":{"type":["number","string"]}}`,
	},
	"unique":     {`{"items":{"enum":[1,2]},"uniqueItems":true}`, `{"maxItems":2,"uniqueItems":true}`, `{"maxItems":2}`},
	"many items": {`{"items":{"type":"string"},"uniqueItems":true,"maxItems":100}`, `{"items":{"type":"string"},"uniqueItems":true}`},
	"contains": {
		`{"contains":{"const":1},"minContains":2,"maxContains":3}`, `{"contains":{"type":"integer"},"minContains":2}`, `{"minItems":2}`,
	},
	"unevaluated": {
		`{"properties":{"a":true},"additionalProperties":false}`,
		`{"anyOf":[{"properties":{"a":true}},{"properties":{"b":{"type":"null"}}}],"unevaluatedProperties":false}`,
		`{"propertyNames":{"enum":["a","b"]}}`,
	},
	"unevaluated items": {`{"allOf":[{"prefixItems":[true]}],"unevaluatedItems":false}`, `{"maxItems":2}`},
	"unions": {
		`{"oneOf":[{"type":"integer"},{"type":"number"}]}`, `{"anyOf":[{"type":"integer"},{"type":"number"}]}`, `{"not":{"type":"string"}}`,
	},
	"split range": {`{"minimum":0,"maximum":9}`, `{"anyOf":[{"minimum":0,"maximum":5},{"minimum":5,"maximum":10}]}`},
	"conditional": {
		`{"if":{"required":["a"]},"then":{"required":["b"]},"else":{"required":["c"]}}`,
		`{"anyOf":[{"required":["b"]},{"required":["c"]}]}`,
	},
	"recursive": {
		`{"properties":{"v":{"type":"integer"},"kids":{"items":{"$ref":"#"}}}}`,
		`{"$ref":"#/$defs/n","$defs":{"n":{"properties":{"v":{"type":"number"},"kids":{"items":{"$ref":"#/$defs/n"}}}}}}`,
		`{"properties":{"v":{"type":"number"},"kids":{"items":{"properties":{"kids":{"items":{"$ref":"#"}}}}}}}`,
	},
	"endless": {`{"type":"object","required":["a"],"properties":{"a":{"$ref":"#"}}}`, `{"type":"null"}`},
}

func TestChainsUnderStrict(t *testing.T) {
	for name, chain := range chains {
		t.Run(name, func(t *testing.T) {
			for i, narrow := range chain[:len(chain)-1] {
				wide := chain[i+1]
				expectVerdict(t, "inputSchema", narrow, wide, strict, diff.Compatible)
				expectVerdict(t, "outputSchema", wide, narrow, strict, diff.Compatible)
				expectVerdict(t, "outputSchema", narrow, wide, strict, diff.Breaking)
				for _, f := range expectVerdict(t, "inputSchema", wide, narrow, strict, diff.Breaking) {
					if f.Level == diff.Breaking && !separates(wide, narrow, string(f.Example)) {
						t.Errorf("%s does not tell %s from %s", f.Example, wide, narrow)
					}
				}
			}
		})
	}
}

func expectVerdict(t *testing.T, member, before, after string, options diff.Options, want diff.Level) []diff.Finding {
	t.Helper()
	findings := compareMember(t, member, before, after, options)
	if verdict(findings) != want {
		t.Errorf("%s, %+v\n%.300s\n%.300s\nwant %s, got:\n%.2000s", member, options, before, after, want, text(findings))
	}
	return findings
}

// takes returns the schema of an object with these properties.
func takes(properties string, keywords ...string) string {
	return "{" + strings.Join(append(keywords, `"type":"object","properties":{`+properties+"}"), ",") + "}"
}

const closed = `"additionalProperties":false`

func TestRespellingIsNoFinding(t *testing.T) {
	for _, spellings := range [][]string{
		{takes(`"a":{"type":"string","minLength":1}`), `{"properties":{"a":{"minLength":1.0,"type":["string"]}},"type":"object",` + draft7 + `}`},
		{
			takes(`"a":{"type":["string","null"],"description":"d"}`),
			takes(`"a":{"anyOf":[{"type":"string"},{"type":"null"}],"description":"d"}`),
			takes(`"a":{"oneOf":[{"type":"null"},{"type":"string","description":"d"}]}`),
			takes(`"a":{"type":"string","nullable":true,"description":"d"}`),
		},
		{
			takes(`"a":{"enum":["x","y"],"description":"here","default":"x"}`),
			takes(`"a":{"$ref":"#/$defs/a"}`, `"$defs":{"a":{"enum":["y","x"],"description":"here","default":"x"},"unused":{"title":"t"}}`),
			takes(`"a":{"allOf":[{"$ref":"#/definitions/b"}],"default":"x","description":"here"}`, `"definitions":{"b":{"anyOf":[{"const":"x"},{"const":"y"}]}}`),
		},
		{takes(`"a":{"type":"integer","exclusiveMinimum":0}`), takes(`"a":{"type":"integer","minimum":1}`)},
		{takes(`"a":{"pattern":"^\\d+$"}`), takes(`"a":{"pattern":"^[0-9][0-9]*$"}`)},
		{takes(``), takes(``, `"additionalProperties":true`, `"required":[]`), `{"type":"object"}`},
	} {
		for _, before := range spellings {
			for _, after := range spellings {
				for _, options := range []diff.Options{{}, strict} {
					if findings := compareMember(t, "inputSchema", before, after, options); len(findings) > 0 {
						t.Errorf("%s\n%s\n%s", before, after, text(findings))
					}
				}
			}
		}
	}
}

func TestAssumptions(t *testing.T) {
	const a, b = `"a":{"type":"string"}`, `"b":{"type":"string"}`
	branch := func(tag, properties string) string {
		return takes(fmt.Sprintf(`"kind":{"const":%q},%s`, tag, properties), `"required":["kind"]`)
	}
	union := func(branches ...string) string { return takes(`"u":{"anyOf":[` + strings.Join(branches, ",") + `]}`) }
	for name, c := range map[string]struct{ member, before, after, rules string }{
		"optional parameter": {"inputSchema", takes(a), takes(a + "," + b), "parameter-added"},
		"first parameter":    {"inputSchema", takes(``), takes(a), "parameter-added"},
		"closed":             {"inputSchema", takes(a), takes(a, closed), "input-compatible"},
		"now an object":      {"inputSchema", `{` + draft7 + `}`, takes(``), "input-compatible"},
		"nested":             {"inputSchema", takes(`"o":{"items":` + takes(a) + `}`), takes(`"o":{"items":` + takes(a+","+b) + `}`), "parameter-added"},
		"in a map":           {"inputSchema", takes(`"o":{"additionalProperties":` + takes(a) + `}`), takes(`"o":{"additionalProperties":` + takes(a, closed) + `}`), "input-compatible"},
		"recursive":          {"inputSchema", takes(`"o":{"$ref":"#"}`), takes(`"o":{"$ref":"#"},` + a), "parameter-added"},
		"another branch's":   {"inputSchema", union(branch("x", a), branch("y", b)), union(branch("x", a+","+b), branch("y", b)), "input-compatible"},
		"safe integers":      {"inputSchema", takes(`"n":{"type":"integer"}`), takes(`"n":{"type":"integer","minimum":-9007199254740991,"maximum":9007199254740991}`), "input-compatible"},
		"new result field":   {"outputSchema", takes(a, closed), takes(a+","+b, closed), "output-compatible"},
		"in a result's list": {"outputSchema", takes(`"l":{"items":` + takes(a, closed) + `}`), takes(`"l":{"items":` + takes(a+","+b) + `}`), "output-compatible"},
	} {
		t.Run(name, func(t *testing.T) {
			expectVerdict(t, c.member, c.before, c.after, strict, diff.Breaking)
			if findings := compareMember(t, c.member, c.before, c.after, diff.Options{}); rules(findings) != c.rules {
				t.Errorf("want %s, got:\n%s", c.rules, text(findings))
			}
		})
	}
}

func TestAssumptionsHideNoBreak(t *testing.T) {
	const a = `"a":{"type":"string"}`
	for name, c := range map[string]struct{ member, before, after string }{
		"free-form map":      {"inputSchema", takes(`"m":{"type":"object"}`), takes(`"m":{"additionalProperties":{"type":"string"}}`)},
		"map gains a name":   {"inputSchema", takes(`"m":` + takes(``)), takes(`"m":` + takes(a))},
		"map beside a shape": {"inputSchema", takes(`"m":{"anyOf":[` + takes(a) + `,{"type":"object"}]}`), takes(`"m":` + takes(a, closed))},
		"described extras":   {"inputSchema", takes(a, `"additionalProperties":{"type":"string"}`), takes(a, closed)},
		"only required":      {"inputSchema", takes(a, `"required":["x"]`), takes(a, `"required":["x","a"]`)},
		"split declaration":  {"inputSchema", `{"allOf":[` + takes(`"o":`+takes(a)) + `,` + takes(`"o":`+takes(`"b":{}`)) + `]}`, takes(`"o":{"maxProperties":1}`)},
		"smaller integers":   {"inputSchema", takes(`"n":{"type":"integer"}`), takes(`"n":{"maximum":9007199254740990}`)},
		"field may be null":  {"outputSchema", takes(a, closed), takes(`"a":{"type":["string","null"]}`, closed)},
		"field may be gone":  {"outputSchema", takes(a, `"required":["a"]`), takes(a)},
		"no output schema":   {"outputSchema", takes(a), `null`},
	} {
		t.Run(name, func(t *testing.T) { expectVerdict(t, c.member, c.before, c.after, diff.Options{}, diff.Breaking) })
	}
}

func TestWhatCannotBeAnalysed(t *testing.T) {
	const (
		remote    = `"r":{"$ref":"file:///nowhere.json"}`
		malformed = `"m":{"type":"text"}`
		repeats   = `"p":{"type":"string","pattern":"^(.)\\1$"}`
		email     = `"e":{"type":"string","pattern":"^(?!\\.)(?!.*\\.\\.)[\\w.]+@[a-z]+\\.com$"`
	)
	dynamic := func(kind string) string {
		return takes(`"a":{"$id":"outer","$ref":"inner","$defs":{"t":{"$dynamicAnchor":"t","type":"`+kind+`"}}}`,
			`"$defs":{"i":{"$id":"inner","items":{"$dynamicRef":"#t"},"$defs":{"t":{"$dynamicAnchor":"t"}}}}`)
	}
	for name, c := range map[string]struct {
		before, after string
		want          diff.Level
	}{
		"another remote":        {takes(remote), takes(`"r":{"$ref":"file:///elsewhere.json"}`), diff.Unknown},
		"another base":          {takes(`"r":{"$ref":"r.json"}`, `"$id":"file:///a/"`), takes(`"r":{"$ref":"r.json"}`, `"$id":"file:///b/"`), diff.Unknown},
		"a dynamic target":      {dynamic("number"), dynamic("integer"), diff.Unknown},
		"beside a remote":       {takes(remote, `"required":["r"]`), takes(remote), diff.Compatible},
		"break beside a remote": {takes(remote), takes(remote, `"required":["r"]`), diff.Breaking},
		"beside a fault":        {takes(malformed, closed), takes(malformed), diff.Compatible},
		"no confirmation":       {takes(malformed), takes(malformed, `"required":["m"]`), diff.Unknown},
		"a loop":                {`{"anyOf":[{"$ref":"#"}]}`, takes(``), diff.Unknown},
		"a vast number":         {takes(`"n":{"maximum":1e999999999}`), takes(`"n":{"maximum":1e999999998}`), diff.Unknown},
		"backreference stays":   {takes(repeats, closed), takes(repeats), diff.Compatible},
		"backreference comes":   {takes(`"p":{"type":"string"}`), takes(repeats), diff.Breaking},
		"backreference changes": {takes(repeats), takes(`"p":{"pattern":"^(.)\\1+$"}`), diff.Unknown},
		"lookahead":             {takes(email + `}`), takes(`"e":{"pattern":"^[^.].*@"}`), diff.Compatible},
		"lookahead and length":  {takes(email + `}`), takes(email + `,"maxLength":40}`), diff.Breaking},
		"runaway pattern":       {takes(`"p":{"const":"` + strings.Repeat("a", 60) + `!"}`), takes(`"p":{"pattern":"^(a+)+\\1$"}`), diff.Unknown},
	} {
		t.Run(name, func(t *testing.T) { expectVerdict(t, "inputSchema", c.before, c.after, diff.Options{}, c.want) })
	}
}

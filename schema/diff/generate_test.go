package diff_test

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
)

// A generator makes schemas and values from so few names and numbers that
// random values often land on the edges of random schemas.
type generator struct{ *rand.Rand }

type object = map[string]any

var (
	someNames    = []string{"a", "b", "c", "ab"}
	somePatterns = []string{"^a", "b$", "^[ab]*$", "a.", "^(ab)+$", "c|^$", `\d`, `^\w{2}$`}
	someScalars  = []any{nil, true, false, -1, 0, 1, 2, 3, 4, 6, 0.5, 1.5, "", "a", "b", "c", "ab", "ba", "abab", "a1", "aaa"}
	someTypes    = []string{"null", "boolean", "integer", "number", "string", "array", "object"}
)

func oneOf[T any](g generator, items ...T) T { return items[g.IntN(len(items))] }

func several[T any](g generator, least, most int, item func() T) []T {
	items := make([]T, least+g.IntN(most-least+1))
	for i := range items {
		items[i] = item()
	}
	return items
}

func (g generator) distinct(from []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(several(g, 1, 2, func() string { return oneOf(g, from...) }))))
}

func (g generator) named(names []string, least, most int, item func() any) object {
	members := object{}
	for _, name := range several(g, least, most, func() string { return oneOf(g, names...) }) {
		members[name] = item()
	}
	return members
}

func (g generator) value(depth int) any {
	part := func() any { return g.value(depth - 1 - g.IntN(2)) }
	switch kind := g.IntN(4); {
	case depth <= 0 || kind == 0:
		return oneOf(g, someScalars...)
	case kind == 1:
		return several(g, 0, 4, part)
	default:
		return g.named(append(someNames, "z"), 0, 4, part)
	}
}

// schema returns a schema. It refers to the root only below a member or an
// item, where that is no endless loop.
func (g generator) schema(depth int, below bool) any {
	switch n := g.IntN(14); {
	case n == 0:
		return g.IntN(2) == 0
	case n == 1 && below:
		return object{"$ref": "#"}
	}
	s := object{}
	for range 1 + g.IntN(3) {
		maps.Copy(s, g.keyword(depth, below))
	}
	return s
}

func (g generator) keyword(depth int, below bool) object {
	if depth <= 0 || g.IntN(3) == 0 {
		return g.assertion()
	}
	same := func() any { return g.schema(depth-1, below) }
	part := func() any { return g.schema(depth-1, true) }
	switch g.IntN(12) {
	case 0, 1:
		return object{oneOf(g, "allOf", "anyOf", "oneOf"): several(g, 1, 3, same)}
	case 2:
		return object{"not": same()}
	case 3:
		return object{"if": same(), oneOf(g, "then", "else"): same()}
	case 4:
		return object{"dependentSchemas": g.named(someNames, 1, 2, same)}
	case 5, 6:
		return object{"properties": g.named(someNames, 1, 3, part)}
	case 7:
		return object{"patternProperties": g.named(somePatterns, 1, 2, part)}
	case 8:
		return object{oneOf(g, "additionalProperties", "unevaluatedProperties", "propertyNames"): oneOf(g, part(), false)}
	case 9:
		return object{"prefixItems": several(g, 1, 2, part)}
	case 10:
		return object{oneOf(g, "items", "unevaluatedItems"): oneOf(g, part(), part(), false)}
	default:
		return object{"contains": part(), oneOf(g, "minContains", "maxContains", "minItems"): g.IntN(3)}
	}
}

func (g generator) assertion() object {
	switch g.IntN(11) {
	case 0, 1:
		return object{"type": g.distinct(someTypes)}
	case 2:
		return object{"enum": several(g, 1, 4, func() any { return g.value(g.IntN(2)) })}
	case 3:
		return object{oneOf(g, "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"): oneOf(g, -1, 0, 0.5, 1, 2, 4)}
	case 4:
		return object{"multipleOf": oneOf(g, 0.5, 1, 1.5, 2, 3)}
	case 5, 6:
		return object{oneOf(g, "min", "max") + oneOf(g, "Length", "Items", "Properties"): g.IntN(4)}
	case 7:
		return object{"pattern": oneOf(g, somePatterns...)}
	case 8:
		return object{"required": g.distinct(someNames)}
	case 9:
		return object{"dependentRequired": object{oneOf(g, someNames...): g.distinct(someNames)}}
	default:
		return oneOf(g, object{"uniqueItems": true}, object{"const": g.value(1)})
	}
}

// mutate returns a schema with one keyword added, removed or changed, at any depth.
func (g generator) mutate(schema any) any {
	s, ok := schema.(object)
	if !ok || len(s) == 0 {
		return g.schema(1, false)
	}
	s = maps.Clone(s)
	switch key := oneOf(g, slices.Sorted(maps.Keys(s))...); {
	case g.IntN(4) == 0:
		maps.Copy(s, g.keyword(1, false))
	case slices.Contains([]string{"not", "if", "then", "else", "items", "contains", "additionalProperties"}, key):
		s[key] = g.mutate(s[key])
	case slices.Contains([]string{"allOf", "anyOf", "oneOf", "prefixItems"}, key):
		list, _ := s[key].([]any)
		list, i := slices.Clone(list), g.IntN(len(list))
		list[i], s[key] = g.mutate(list[i]), list
	case slices.Contains([]string{"properties", "patternProperties", "dependentSchemas"}, key):
		named, _ := s[key].(object)
		named, name := maps.Clone(named), oneOf(g, slices.Sorted(maps.Keys(named))...)
		named[name], s[key] = g.mutate(named[name]), named
	default:
		delete(s, key)
	}
	return s
}

func jsonText(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

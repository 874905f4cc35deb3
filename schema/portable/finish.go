package portable

import (
	"strings"

	"github.com/pibridge/pibridge/schema/internal/tree"
)

// finish turns a draft, and those within it, into the copy. It does what has
// to wait until nothing more will be merged in.
func (c *converter) finish(draft *tree.Node) {
	if branches := draft.Get("oneOf"); branches != nil {
		// Loosened alternatives can overlap, and then none would be the only one.
		c.rewrote("oneOf made anyOf")
		intersect(draft, only("anyOf", draft.Take("oneOf")))
	}
	c.finishArray(draft)
	c.finishObject(draft)
	if sentences := notesOf(draft); len(sentences) > 0 {
		text := strings.Join(sentences, " ")
		if description := draft.Get("description").Str(); description != "" {
			text = description + "\n" + text
		}
		draft.Take(notesKey)
		draft.Set("description", tree.String(text))
	}
	for _, keyword := range draft.Members {
		switch value := keyword.Value; tree.ShapeOf(keyword.Name) {
		case tree.One:
			c.finish(value)
		case tree.Many:
			for _, item := range value.Items {
				c.finish(item)
			}
		case tree.Named:
			for _, member := range value.Members {
				c.finish(member.Value)
			}
		case tree.Annotation, tree.Assertion, tree.Reference:
		}
	}
}

func (c *converter) finishArray(draft *tree.Node) {
	switch types, items := draft.Get("type"), draft.Get("items"); {
	case items == nil && hasType(types, "array"):
		c.supplyItems(draft)
	case items != nil && types == nil:
		// With no type, pi would wrap every other kind of value in an array.
		c.rewrote("type supplied")
		for _, name := range [...]string{"array", "object", "string", "number", "boolean", "null"} {
			extend(draft, "type", tree.String(name))
		}
	}
}

// supplyItems is for OpenAI, which refuses an array without them, even a tuple.
func (c *converter) supplyItems(draft *tree.Node) {
	c.rewrote("items supplied")
	draft.Set("items", tree.Object())
}

func (c *converter) finishObject(draft *tree.Node) {
	required, properties := draft.Get("required"), draft.Get("properties")
	if required == nil {
		return
	}
	required.Items = distinct(required.Items)
	for _, name := range required.Items {
		property := properties.Get(name.Text)
		if property == nil && properties != nil { // Gemini refuses a required name that is not declared
			c.rewrote("required " + quote(name.Text) + " declared")
			properties.Set(name.Text, tree.Object())
		}
		c.hasRequiredDefault = c.hasRequiredDefault || property.Get("default") != nil
	}
}

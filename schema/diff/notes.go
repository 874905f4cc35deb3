package diff

import (
	"maps"
	"strings"

	"github.com/pibridge/pibridge/schema/diff/internal/outline"
	"github.com/pibridge/pibridge/schema/diff/internal/value"
	"github.com/pibridge/pibridge/schema/internal/tree"
)

// texts is a set of an annotation's values.
type texts map[string]bool

func (t texts) String() string { return strings.Join(value.Keys(t), " | ") }

// A note is what the parts of a place say under one annotation keyword.
type note struct {
	// all has every value, with the first subschema that gives it.
	all map[string]*tree.Node
	// shown lacks those that the same keyword beside a reference overrides.
	shown texts
	byTag map[string]texts
}

// isNote reports whether a keyword tells the reader something, and neither
// asserts anything nor just organises the schema.
func isNote(keyword string) bool {
	switch keyword {
	case "$schema", "$id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$vocabulary", "$defs", "definitions", "nullable":
		return false
	default:
		return tree.ShapeOf(keyword) == tree.Annotation
	}
}

func isProse(keyword string) bool { return keyword == "description" || keyword == "title" }

func notesOf(place outline.Place) map[string]note {
	notes := map[string]note{}
	for _, part := range place.Parts {
		for _, keyword := range part.Keywords.Members {
			if !isNote(keyword.Name) {
				continue
			}
			text := keyword.Value.Text
			if !isProse(keyword.Name) || !keyword.Value.Is('"') {
				text = value.NodeText(keyword.Value)
			}
			if notes[keyword.Name].all == nil {
				notes[keyword.Name] = note{map[string]*tree.Node{}, texts{}, map[string]texts{}}
			}
			notes[keyword.Name].record(text, part, part.Referrer.Get(keyword.Name) == nil)
		}
	}
	return notes
}

func (n note) record(text string, part outline.Part, shown bool) {
	if n.all[text] == nil {
		n.all[text] = part.Node
	}
	if !shown {
		return
	}
	if n.byTag[part.Tag] == nil {
		n.byTag[part.Tag] = texts{}
	}
	n.shown[text], n.byTag[part.Tag][text] = true, true
}

// changes returns the old and new values of a note that changed. Those that
// stayed are left out. Both are empty if nothing did.
func changes(before, after note) (old, now texts) {
	old, now = without(before.shown, after.shown), without(after.shown, before.shown)
	if len(old)+len(now) > 0 {
		return old, now
	}
	// The same values may have moved between the branches of a union.
	for _, tag := range value.Keys(before.byTag) {
		if was, is := before.byTag[tag], after.byTag[tag]; tag != "" && is != nil && !maps.Equal(was, is) {
			return was, is
		}
	}
	if now = without(after.all, before.all); len(now) > 0 {
		return without(before.all, after.all), now
	}
	return old, now
}

func without[T any](all, some map[string]T) texts {
	rest := texts{}
	for text := range all {
		if _, ok := some[text]; !ok {
			rest[text] = true
		}
	}
	return rest
}

// notes reports the annotations that differ at one place.
func (w *walk) notes(s stop) {
	before, after := notesOf(s.before), notesOf(s.after)
	for _, keyword := range value.Keys(before, after) {
		old, now := changes(before[keyword], after[keyword])
		if len(old)+len(now) == 0 || s.isNew && keyword != "description" {
			continue
		}
		var pointer string
		if len(now) > 0 {
			pointer = w.after.KeywordPointer(after[keyword].all[value.Keys(now)[0]], keyword)
		} else {
			pointer = w.before.KeywordPointer(before[keyword].all[value.Keys(old)[0]], keyword)
		}
		record := w.setting
		if isProse(keyword) {
			record = w.text
		}
		record(noteRule(keyword), w.pointer+pointer, keyword+" of "+w.name(s.path), old.String(), now.String())
	}
}

func noteRule(keyword string) rule {
	switch keyword {
	case "description":
		return descriptionChanged
	case "title":
		return titleChanged
	case "default":
		return defaultChanged
	case "format", "contentEncoding", "contentMediaType", "contentSchema":
		return formatChanged
	default:
		return noteChanged
	}
}

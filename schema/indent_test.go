package schema

import (
	"bytes"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func FuzzIndent(f *testing.F) {
	f.Add(`{"a":[1,{"b":"\\\"{[,:"},[],{}],"c":null}`)
	f.Add(strings.Repeat(`{"a":[0,`, 1000) + "1" + strings.Repeat("]}", 1000))
	f.Fuzz(func(t *testing.T, text string) {
		compact := jsontext.Value(text)
		if compact.Format(Lenient()) != nil {
			return
		}
		got, want := jsontext.Value(Indent(compact)), compact.Clone()
		if len(got) > (2*maxIndent+2)*len(compact) {
			t.Errorf("%d bytes grew to %d", len(compact), len(got))
		}
		shallow := strings.Count(text, "{")+strings.Count(text, "[") <= maxIndent
		if shallow && (want.Format(Lenient(), jsontext.WithIndent("  ")) != nil || !bytes.Equal(got, want)) {
			t.Errorf("got %s, want %s", got, want)
		}
		if got.Format(Lenient()) != nil || !bytes.Equal(got, compact) {
			t.Errorf("%s became %s", compact, got)
		}
	})
}

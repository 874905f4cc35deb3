package result

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

func newStore(tb testing.TB) *Store {
	tb.Helper()
	store := &Store{Dir: tb.TempDir() + "/results"}
	tb.Cleanup(store.Wait)
	return store
}

func quote(text string) string {
	out, _ := jsontext.AppendQuote(nil, text)
	return string(out)
}

func textBlock(text string) string { return `{"type":"text","text":` + quote(text) + `}` }

func content(blocks ...string) []byte {
	return []byte(`{"content":[` + strings.Join(blocks, ",") + `]}`)
}

// shown joins the blocks with "|", an image as its type.
func shown(r Result) string {
	var parts []string
	for _, b := range r.Content {
		parts = append(parts, b.Text+b.MimeType)
	}
	return strings.Join(parts, "|")
}

// saved returns the path and content of the last file that text names.
func saved(t *testing.T, text string) (string, string) {
	t.Helper()
	paths := regexp.MustCompile(`saved to (/[^\s|]+)`).FindAllStringSubmatch(text, -1)
	if paths == nil {
		t.Fatalf("no path in %.300q", text)
	}
	path := paths[len(paths)-1][1]
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return path, string(data)
}

const noContent = "[The result is empty: the server returned no content.]"

var shapes = []struct{ method, raw, want string }{
	{"tools/call", `{"content":[{"text":"a\n\u00e9\ud83d\ude00\/","type":"text"},{"type":"text","text":"b"}]}`, "a\né😀/|b"},
	{"tools/call", `{"content":[{"type":"text","text":"a\ud83d b` + "\xff" + `"}]}`, "a\uFFFD b\uFFFD"},
	{"tools/call", `{"content":[]}`, noContent},
	{"tools/call", `{"content":null,"structuredContent":null}`, noContent},
	{"tools/call", `{"content":[null,{"type":"text","text":" "},{"type":"text","text":null}]}`, noContent},
	{"tools/call", `{"_meta":{"a":1}}`, noContent},
	{"tools/call", `null`, noContent},
	{"tools/call", ``, noContent},
	{"tools/call", `{"content":"bare"}`, "bare"},
	{"tools/call", `{"content":{"type":"text","text":"lone"}}`, "lone"},
	{"tools/call", `{"content":["a",{"text":"b"},{"type":"text","text":{"n":9007199254740993}}]}`, `a|b|{"n":9007199254740993}`},
	{"tools/call", `{"rows":[1]}`, `{"rows":[1]}`},
	{"tools/call", `[1]`, `[1]`},
	{"tools/call", `{"toolResult":{"a":1}}`, `{"a":1}`},
	{"tools/call", `{"content":[],"structuredContent":{"z":9007199254740993,"a":1.10}}`, `{"z":9007199254740993,"a":1.10}`},
	{"tools/call", `{"structuredContent":{}}`, `{}`},
	{"tools/call", `{"structuredContent":0,"content":[]}`, `0`},
	{"tools/call", `{"content":[{"type":"text","text":"a"}, {"type":"hologram","x":1}]}`,
		`a|[Unsupported block of type "hologram"] {"type":"hologram","x":1}`},
	{"tools/call", `{"content":[{"type":"text","value":"v"}]}`, `[Unsupported block of type "text"] {"type":"text","value":"v"}`},
	{"tools/call", `{"content":[{"type":"image","data":"","mimeType":"image/png"}]}`, `[Image (image/png) is empty]`},
	{"tools/call", `{"content":[{"type":"resource","resource":{"uri":"a://b","mimeType":"text/csv","text":"x,y"}}]}`,
		"[Resource a://b (text/csv)]\nx,y"},
	{"tools/call", `{"content":[{"type":"resource","resource":{"uri":"a://b","mimeType":"application/ld+json","blob":"e30="}}]}`,
		"[Resource a://b (application/ld+json)]\n{}"},
	{"tools/call", `{"content":[{"type":"resource_link","uri":"a://b","name":"n","size":2048,"description":"d"}]}`,
		`[Resource a://b "n" (2.0 KB): d]|[If this server has a read_resource tool, it reads a linked resource by its URI.]`},
	{"resources/read", `{"contents":[{"uri":"a://b","text":"x"}]}`, "x"},
	{"resources/read", `{"contents":[{"uri":"a://b","text":"x"},{"uri":"a://c","text":"y"}]}`, "[Resource a://b]\nx|[Resource a://c]\ny"},
	{"resources/list", `{"resources":[{"uri":"a://b","name":"n","icons":[{}]}],"nextCursor":"c"}`,
		`[Resource a://b "n"]|[There are more. Call again with the cursor "c"]`},
	{"resources/list", `{"resources":[],"resourceTemplates":[{"uriTemplate":"a://{id}","name":"n"}]}`, `[Resource template a://{id} "n"]`},
	{"resources/list", `{"resources":[],"nextCursor":""}`, `[The server lists no resources.]`},
	{"prompts/get", `{"description":"d","messages":[{"role":"user","content":{"type":"text","text":"q"}},
		{"content":[{"type":"text","text":"a"}],"role":"assistant"},{"role":"user","content":"r"}]}`, "q|[assistant]|a|[user]|r"},
}

func TestShapes(t *testing.T) {
	store := newStore(t)
	for _, c := range shapes {
		if r := store.Shape(c.method, []byte(c.raw)); shown(r) != c.want || r.IsError {
			t.Errorf("%s\n got %q, error %v\nwant %q", c.raw, shown(r), r.IsError, c.want)
		}
	}
	if _, err := os.Stat(store.Dir); err == nil {
		t.Error("the folder was made with nothing to save")
	}
}

func TestErrors(t *testing.T) {
	for raw, want := range map[string]string{
		`{"isError":true,"content":[{"type":"text","text":"no"}]}`: "no",
		`{"content":[],"isError":"true"}`:                          "[The tool failed and gave no message.]",
		`{"content":[{"type"`:                                      `[The server's result is not valid JSON. It follows as it came.]|{"content":[{"type"`,
	} {
		if r := newStore(t).Shape("tools/call", []byte(raw)); shown(r) != want || !r.IsError {
			t.Errorf("%s: got %+v", raw, r)
		}
	}
}

func TestStructuredContentIsSeenOnce(t *testing.T) {
	for _, c := range []struct {
		structured string
		texts      []string
		repeated   bool
	}{
		{`{"a":1,"b":"é"}`, []string{`{"a":1,"b":"é"}`}, true},
		{`{"a":1500,"b":"é","c":[0]}`, []string{"ok", "{\n \"c\": [-0.0], \"b\": \"\\u00e9\",\n \"a\": 1.5e3\n}"}, true},
		{`{"a":[1,2]}`, []string{"Found {it}:\n```json\n{\"a\": [1, 2]}\n```"}, true},
		{`{"result":"h\u0069"}`, []string{"hi"}, true},
		{`{"result":5.0}`, []string{"5"}, true},
		{`{"result":[{"a":1},"b"]}`, []string{`{"a": 1}`, "b"}, true},
		{`{"entities":[{"a":1}]}`, []string{`[{"a": 1}]`}, true},
		{`{"content":[{"text":"x","type":"text"}]}`, []string{"x"}, true},
		{`[1,2]`, []string{"[1, 2]"}, true},
		{`{}`, []string{"done"}, true},
		{`{"a":1,"b":2}`, []string{"2 fields"}, false},
		{`{"a":1,"b":2}`, []string{`{"a":2,"b":1}`}, false},
		{`{"a":1,"b":2}`, []string{`{"a":1}`}, false},
		{`{"a":"1","b":true}`, []string{`{"a":1,"b":true}`}, false},
		{`{"id":9007199254740993}`, []string{`{"id":9007199254740992}`}, false},
		{`{"celsius":21}`, []string{"21"}, false},
		{`{"result":null}`, []string{"x"}, false},
		{`{"result":["a","b"]}`, []string{"a"}, false},
		{`[1,2]`, []string{"[2,1]"}, false},
		{`[-1]`, []string{"[1]"}, false},
		{`4`, []string{"4 of 42"}, false},
	} {
		var blocks []string
		for _, text := range c.texts {
			blocks = append(blocks, textBlock(text))
		}
		want := strings.Join(c.texts, "|")
		if !c.repeated {
			want += "|" + c.structured
		}
		raw := fmt.Appendf(nil, `{"structuredContent": %s, "content": [%s]}`, c.structured, strings.Join(blocks, ","))
		if got := shown(newStore(t).Shape("tools/call", raw)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestLongTextKeepsHeadAndTail(t *testing.T) {
	store := newStore(t)
	exact := strings.Repeat("x", maxText)
	if got := shown(store.Shape("tools/call", content(textBlock(exact)))); got != exact {
		t.Error("text of exactly the limit was changed")
	}
	for shift := range 4 {
		for _, unit := range []string{"😀", "é\n\"", "x"} {
			text := "HEAD" + exact[:shift] + strings.Repeat(unit, 50_000) + exact[:shift] + "TAIL"
			got := shown(store.Shape("tools/call", content(textBlock(text))))
			if len(got) > maxText || !strings.HasPrefix(got, text[:9000]) || !strings.Contains(got, text[len(text)-9000:]+"\n\n[Full") ||
				strings.ContainsRune(got, utf8.RuneError) {
				t.Errorf("%q shifted by %d is cut badly", unit, shift)
			}
			if _, all := saved(t, got); all != text {
				t.Errorf("%q shifted by %d is saved wrongly", unit, shift)
			}
		}
	}
}

func TestBlocksCountTogether(t *testing.T) {
	blocks := []string{imageBlock("image/png", pictures(t)["image/png"])}
	var lines []string
	for i := range 10_000 {
		lines = append(lines, fmt.Sprintf("row %05d", i+1))
		blocks = append(blocks, textBlock(lines[i]))
	}
	got := shown(newStore(t).Shape("tools/call", content(blocks...)))
	for _, want := range []string{"row 0097\n[… 80543 bytes truncated, from line 973 to line 9028 …]\now 09028\n", "in 10000 lines", ".txt|image/png"} {
		if !strings.Contains(got, want) {
			t.Errorf("lacks %q: %q", want, got[9700:9850])
		}
	}
	if _, all := saved(t, got); all != strings.Join(lines, "\n") {
		t.Error("the file is not the blocks, a line each")
	}
}

func TestAPromptIsNotCut(t *testing.T) {
	text := strings.Repeat("word ", 100_000)
	if shown(newStore(t).Shape("prompts/get", []byte(`{"messages":[{"role":"user","content":`+textBlock(text)+`}]}`))) != text {
		t.Error("the prompt was changed")
	}
}

// large returns results of about size bytes, of the kinds that get large.
func large(size int) map[string][]byte {
	line := "a line of a log, with a \"quote\" and an é, about eighty bytes long in all, or so\n"
	text := strings.Repeat(line, size/len(line))
	half := text[:len(line)*(size/len(line)/2)]
	return map[string][]byte{
		"plain":      content(textBlock(strings.Repeat("x", size))),
		"lines":      content(textBlock(text)),
		"repeated":   []byte(`{"content":[` + textBlock(half) + `],"structuredContent":{"content":` + quote(half) + `}}`),
		"structured": []byte(`{"content":[` + textBlock("rows") + `],"structuredContent":{"rows":[` + strings.Repeat(`{"id":12,"name":"n"},`, size/21) + `0]}}`),
		"blob":       content(`{"type":"audio","data":"` + strings.Repeat("AAAA", size/4) + `"}`),
	}
}

func TestALargeResultIsNeverCopied(t *testing.T) {
	store := newStore(t)
	for name, raw := range large(8 << 20) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		r := store.Shape("tools/call", raw)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 2<<20 {
			t.Errorf("%s: allocated %d bytes", name, allocated)
		}
		if _, all := saved(t, shown(r)); len(all) < len(raw)/3 {
			t.Errorf("%s: saved %d bytes of %d", name, len(all), len(raw))
		}
	}
}

func BenchmarkShape(b *testing.B) {
	results := large(10 << 20)
	results["small"] = content(textBlock("The sum of 2 and 3 is 5."))
	results["small-structured"] = []byte(`{"content":[` + textBlock(`{"b": "x", "a": 1}`) + `],"structuredContent":{"a":1,"b":"x"}}`)
	for name, raw := range results {
		b.Run(name, func(b *testing.B) {
			store := newStore(b)
			b.SetBytes(int64(len(raw)))
			b.ReportAllocs()
			for b.Loop() {
				store.Shape("tools/call", raw)
			}
		})
	}
}

func FuzzShape(f *testing.F) {
	for _, c := range shapes {
		f.Add(c.method, []byte(c.raw))
	}
	for mimeType, data := range pictures(f) {
		f.Add("tools/call", content(imageBlock(mimeType, data)))
	}
	f.Add("tools/call", []byte(`{"content":[`+textBlock(`[{"a":1e2}]`)+`],"structuredContent":{"result":[{"a":100}]}}`))
	store := newStore(f)
	f.Fuzz(func(t *testing.T, method string, raw []byte) {
		original := bytes.Clone(raw)
		r := store.Shape(method, raw)
		if len(r.Content) == 0 || !bytes.Equal(raw, original) {
			t.Fatalf("no blocks, or the message was changed: %+v", r)
		}
		for _, b := range r.Content {
			isText := b.Type == "text" && strings.TrimSpace(b.Text) != "" && utf8.ValidString(b.Text)
			if !isText && (b.Type != "image" || !isImageType(b.MimeType) || b.Data == "") {
				t.Fatalf("a provider would refuse %+v", b)
			}
		}
	})
}

func FuzzUnquote(f *testing.F) {
	f.Add(`a\"\\\/\b\f\n\r\t\u00e9\ud83d\ude00\ud83d\u0041\ude00\ud83d`)
	f.Fuzz(func(t *testing.T, body string) {
		q := quoted(`"` + body + `"`)
		if !utf8.Valid(q) || !jsontext.Value(q).IsValid(lenient()) {
			t.Skip()
		}
		want, _ := jsontext.AppendUnquote(nil, q)
		var got []byte
		for rest := []byte(body); len(rest) > 0; {
			got, rest = unescape(got, rest, len(got)+3)
		}
		if !bytes.Equal(got, want) || !bytes.Equal(q.bytes(), want) {
			t.Fatalf("got %q and %q, want %q", got, q.bytes(), want)
		}
	})
}

package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// maxTOMLBytes is lower than maxBytes because go-toml builds a whole expression,
// at up to 60 times its size, before it can be counted. Codex's files are kilobytes.
const maxTOMLBytes = 1 << 20

// A tomlTree builds nodes from go-toml's syntax tree. Its Unmarshal would lose
// the order of keys and the digits of 1.10.
type tomlTree struct {
	data    []byte
	members map[memberOf]*node
	defined map[*node]bool // the tables that have had their [header]
	values  int
	offset  int // of the last key, for messages
}

type memberOf struct {
	table *node
	key   string
}

func parseTOML(data []byte) (*node, error) {
	if len(data) > maxTOMLBytes {
		return nil, fmt.Errorf("larger than the limit of %d MiB for TOML", maxTOMLBytes>>20)
	}
	tree := tomlTree{data: data, members: map[memberOf]*node{}, defined: map[*node]bool{}}
	root := &node{kind: object}
	var parser unstable.Parser
	parser.Reset(data)
	for table := root; parser.NextExpression(); {
		var err error
		if expression := parser.Expression(); expression.Kind == unstable.KeyValue {
			err = tree.assign(table, expression)
		} else {
			table, err = tree.open(root, expression)
		}
		if err != nil {
			return nil, errorAt(data, tree.offset, err)
		}
	}
	if err := parser.Error(); err != nil {
		return nil, tree.explain(err)
	}
	return root, nil
}

// explain places a syntax error, less the character that go-toml quotes in it.
func (t *tomlTree) explain(err error) error {
	offset := len(t.data)
	if syntax, ok := errors.AsType[*unstable.ParserError](err); ok && cap(syntax.Highlight) > 0 {
		offset = max(cap(t.data)-cap(syntax.Highlight), 0) // it is a slice of data
	}
	reason, _, _ := strings.Cut(err.Error(), " U+")
	reason = strings.TrimSuffix(strings.TrimSuffix(reason, " but got"), ":")
	switch pasted := pasteAdvice(string(t.data[min(offset, len(t.data)):])); {
	case pasted != "":
		reason = pasted
	case strings.Contains(reason, "escape"):
		reason += `; write a backslash as \\, or use 'single quotes'`
	case strings.Contains(reason, "keyword") || reason == "unexpected character":
		reason = `expected a value; put text in straight quotes (")`
	}
	return errorAt(t.data, offset, errors.New("not valid TOML: "+reason))
}

// open returns the table that a [header] or [[header]] starts.
func (t *tomlTree) open(root *node, header *unstable.Node) (*node, error) {
	n, fresh, err := t.walk(root, header)
	switch {
	case err != nil:
		return nil, err
	case header.Kind == unstable.ArrayTable && (fresh || n.is(list)):
		table := &node{kind: object}
		n.kind, n.items = list, append(n.items, table)
		return table, nil
	case header.Kind == unstable.ArrayTable || !n.is(object) || t.defined[n]:
		return nil, definedTwice(n)
	}
	t.defined[n] = true
	return n, nil
}

func (t *tomlTree) assign(table *node, pair *unstable.Node) error {
	n, fresh, err := t.walk(table, pair)
	if err != nil {
		return err
	}
	if !fresh {
		return definedTwice(n)
	}
	return t.fill(n, pair.Value())
}

// walk follows a dotted key from n, making tables on the way. It reports
// whether the last one is new.
func (t *tomlTree) walk(n *node, keyed *unstable.Node) (_ *node, fresh bool, _ error) {
	for parts := keyed.Key(); parts.Next(); {
		t.offset = int(parts.Node().Raw.Offset)
		if t.values++; t.values > maxValues {
			return nil, false, errTooMany
		}
		if n.is(list) && len(n.items) > 0 {
			n = n.items[len(n.items)-1]
		}
		if !n.is(object) {
			return nil, false, definedTwice(n)
		}
		at := memberOf{n, string(parts.Node().Data)}
		if fresh = t.members[at] == nil; fresh {
			t.members[at] = &node{kind: object, key: at.key}
			n.items = append(n.items, t.members[at])
		}
		n = t.members[at]
	}
	return n, fresh, nil
}

func (t *tomlTree) fill(n *node, value *unstable.Node) error {
	if t.values++; t.values > maxValues {
		return errTooMany
	}
	switch value.Kind {
	case unstable.InlineTable:
		n.kind = object
		for pairs := value.Children(); pairs.Next(); {
			if err := t.assign(n, pairs.Node()); err != nil {
				return err
			}
		}
	case unstable.Array:
		n.kind = list
		for elements := value.Children(); elements.Next(); {
			item := &node{}
			n.items = append(n.items, item)
			if err := t.fill(item, elements.Node()); err != nil {
				return err
			}
		}
	case unstable.Bool:
		n.kind, n.text = boolean, string(value.Data)
	case unstable.Integer, unstable.Float:
		n.kind, n.text = number, strings.ReplaceAll(string(value.Data), "_", "")
	default:
		n.kind, n.text = text, string(value.Data)
	}
	return nil
}

func definedTwice(n *node) error {
	return fmt.Errorf("not valid TOML: %q is defined twice; keep one", n.key)
}

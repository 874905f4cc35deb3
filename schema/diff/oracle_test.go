package diff_test

import (
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// oracle compiles a schema with the library alone, and none of pibridge's
// reading of drafts and references.
func oracle(source string) (*jsonschema.Schema, error) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(source))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(nil)
	if err := compiler.AddResource("schema://oracle/", document); err != nil {
		return nil, err
	}
	return compiler.Compile("schema://oracle/")
}

func parse(instance string) any {
	v, err := jsonschema.UnmarshalJSON(strings.NewReader(instance))
	if err != nil {
		panic(err)
	}
	return v
}

func accepts(schema *jsonschema.Schema, instance string) bool {
	return schema.Validate(parse(instance)) == nil
}

// separates reports whether the first schema accepts an example and the second refuses it.
func separates(accepting, refusing, example string) bool {
	first, errFirst := oracle(accepting)
	second, errSecond := oracle(refusing)
	return errFirst == nil && errSecond == nil && accepts(first, example) && !accepts(second, example)
}

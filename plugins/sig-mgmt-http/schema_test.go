package main

import (
	"path"
	"reflect"
	"slices"
	"testing"

	"github.com/invopop/jsonschema"

	"github.com/sighost/sighost/sdk/manage"
)

func TestEachKindOfServiceFitsTheSchema(t *testing.T) {
	types := schemas{}
	forms := types.ofBody(reflect.TypeFor[manage.ServiceFile]()).AnyOf
	for _, body := range []string{"capsules", "execution", "blueprint"} {
		keys := []string{body, "params", "description", "auto_start", "keep_state"}
		fits := func(reference *jsonschema.Schema) bool {
			form := types[path.Base(reference.Ref)]
			isUnknown := func(key string) bool { return form.Properties.Value(key) == nil }
			isMissing := func(key string) bool { return !slices.Contains(keys, key) }
			isClosed := form.AdditionalProperties == jsonschema.FalseSchema
			return isClosed && !slices.ContainsFunc(keys, isUnknown) && !slices.ContainsFunc(form.Required, isMissing)
		}
		if !slices.ContainsFunc(forms, fits) {
			t.Errorf("no form takes a service with %v", keys)
		}
	}
}

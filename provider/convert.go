package provider

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
)

// outsideDefinition lists the attributes of resources that the runtime does not store.
var outsideDefinition = []string{"ref", "status", "drift", "notice", "timeouts"}

func writeOnly(attribute string) bool { return strings.HasSuffix(attribute, "_wo") }

// decode turns a Terraform object into a T, and reports whether all of it was known. Unknown values are left out.
func decode[T any](value tftypes.Value) (T, bool, error) {
	return decodeWithSecrets[T](value, value)
}

// decodeWithSecrets is decode with the write-only attributes taken from the configuration, as no plan holds them.
func decodeWithSecrets[T any](plan, config tftypes.Value) (T, bool, error) {
	var (
		out T
		d   decoder
	)
	err := d.into(&out, plan, config)
	return out, d.unknown == nil, err
}

// decoder turns Terraform values into Go values by way of JSON.
type decoder struct {
	// guess stands a value in for each unknown one.
	guess bool
	// unknown collects the paths of unknown values.
	unknown []string
	nulls   api.Findings
}

func (d *decoder) into(out any, value, config tftypes.Value) error {
	content, err := json.Marshal(d.plain("", value, config))
	if err != nil {
		return err
	}
	if d.nulls != nil {
		return d.nulls
	}
	reader := json.NewDecoder(bytes.NewReader(content))
	reader.DisallowUnknownFields() // No schema has checked the argument of a function.
	err = reader.Decode(out)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return api.Findings{{
			Code: api.CodeInvalid, Attribute: mismatch.Field,
			Message: fmt.Sprintf("%s has the wrong type: %s", mismatch.Field, mismatch.Value),
		}}
	}
	lowerEnums(reflect.ValueOf(out))
	return err
}

func (d *decoder) plain(at string, value, config tftypes.Value) any {
	if !value.IsKnown() {
		d.unknown = append(d.unknown, at)
		if d.guess {
			return standIn(value.Type())
		}
		return nil
	}
	if value.IsNull() {
		return nil
	}
	switch value.Type().(type) {
	case tftypes.Object:
		return d.object(at, value, config)
	case tftypes.Map:
		out := map[string]any{}
		for key, element := range as[map[string]tftypes.Value](value) {
			out[key] = d.element(fmt.Sprintf("%s[%q]", at, key), element)
		}
		return out
	case tftypes.List, tftypes.Tuple, tftypes.Set:
		out := []any{}
		for i, element := range as[[]tftypes.Value](value) {
			out = append(out, d.element(fmt.Sprintf("%s[%d]", at, i), element))
		}
		return out
	}
	switch {
	case value.Type().Is(tftypes.Bool):
		return as[bool](value)
	case value.Type().Is(tftypes.Number):
		number := as[big.Float](value)
		return json.Number(number.Text('f', -1))
	default:
		return as[string](value)
	}
}

func (d *decoder) object(at string, value, config tftypes.Value) map[string]any {
	out, configured := map[string]any{}, as[map[string]tftypes.Value](config)
	for name, attribute := range as[map[string]tftypes.Value](value) {
		if at == "" && slices.Contains(outsideDefinition, name) {
			continue
		}
		if secret, ok := configured[name]; ok && writeOnly(name) {
			attribute = secret
		}
		if plain := d.plain(join(at, name), attribute, configured[name]); plain != nil {
			out[name] = plain
		}
	}
	return out
}

// element refuses null, which JSON would silently turn into an empty text.
func (d *decoder) element(at string, value tftypes.Value) any {
	if value.IsNull() {
		d.nulls = append(d.nulls, api.Finding{
			Code: api.CodeInvalid, Attribute: at, Message: at + " is null", Remedy: "Give it a value, or leave the entry out.",
		})
	}
	return d.plain(at, value, value)
}

// as returns the content of a value whose type is known to fit, or the zero T if it is null or unknown.
func as[T any](value tftypes.Value) (out T) {
	if value.Type() != nil && value.IsKnown() {
		_ = value.As(&out)
	}
	return out
}

func standIn(t tftypes.Type) any {
	switch t := t.(type) {
	case tftypes.Object:
		return map[string]any{}
	case tftypes.Map:
		return map[string]any{"unknown": standIn(t.ElementType)}
	case tftypes.List:
		return []any{standIn(t.ElementType)}
	}
	switch {
	case t.Is(tftypes.Bool):
		return true
	case t.Is(tftypes.Number):
		return 1
	default:
		return "unknown"
	}
}

func join(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}

// encoder turns Go values into Terraform values by way of JSON.
type encoder struct {
	// defaults holds the values of absent attributes, by path without indexes.
	defaults map[string]any
	// emptyLists makes absent lists empty, so that expressions need no test for null.
	emptyLists bool
}

func (e encoder) encode(t tftypes.Type, in any) (tftypes.Value, error) {
	content, err := json.Marshal(in)
	if err != nil {
		return tftypes.Value{}, err
	}
	var plain any
	reader := json.NewDecoder(bytes.NewReader(content))
	reader.UseNumber()
	if err := reader.Decode(&plain); err != nil {
		return tftypes.Value{}, err
	}
	return e.value("", t, plain), nil
}

func (e encoder) value(at string, t tftypes.Type, plain any) tftypes.Value {
	if plain == nil {
		plain = e.defaults[at]
	}
	switch content := plain.(type) {
	case nil:
		if e.emptyLists && t.Is(tftypes.List{}) {
			plain = []tftypes.Value{}
		}
	case json.Number:
		plain, _, _ = big.ParseFloat(string(content), 10, 512, big.ToNearestEven) // JSON numbers always parse.
	case []any:
		list, _ := t.(tftypes.List)
		elements := make([]tftypes.Value, len(content))
		for i, element := range content {
			elements[i] = e.value(at, list.ElementType, element)
		}
		plain = elements
	case map[string]any:
		plain = e.members(at, t, content)
	}
	return tftypes.NewValue(t, plain)
}

func (e encoder) members(at string, t tftypes.Type, content map[string]any) map[string]tftypes.Value {
	members := map[string]tftypes.Value{}
	switch t := t.(type) {
	case tftypes.Object:
		for name, attribute := range t.AttributeTypes {
			members[name] = e.value(join(at, name), attribute, content[name])
		}
	case tftypes.Map:
		for key, element := range content {
			members[key] = e.value(at, t.ElementType, element)
		}
	}
	return members
}

func attributeOf(object tftypes.Value, name string) tftypes.Value {
	return as[map[string]tftypes.Value](object)[name]
}

// with returns a copy of the object in which one attribute is replaced.
func with(object tftypes.Value, name string, value tftypes.Value) tftypes.Value {
	attributes := maps.Clone(as[map[string]tftypes.Value](object))
	attributes[name] = value
	return tftypes.NewValue(object.Type(), attributes)
}

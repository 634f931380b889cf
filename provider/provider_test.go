package provider

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"pgregory.net/rapid"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
)

func schemas(t *testing.T) *tfprotov6.GetProviderSchemaResponse {
	t.Helper()
	resp, err := NewServer("test").GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{})
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range resp.Diagnostics {
		t.Fatalf("%s: %s", d.Summary, d.Detail)
	}
	return resp
}

// An attribute that is added to an api type joins the schema by itself, but its description does not.
func TestEveryAttributeIsDescribed(t *testing.T) {
	var check func(at string, attributes []*tfprotov6.SchemaAttribute)
	check = func(at string, attributes []*tfprotov6.SchemaAttribute) {
		for _, a := range attributes {
			if a.Name != "timeouts" && (a.Description == "" || a.Description[0] == ' ') {
				t.Errorf("%s.%s has no description", at, a.Name)
			}
			if a.NestedType != nil {
				check(at+"."+a.Name, a.NestedType.Attributes)
			}
		}
	}
	all := schemas(t)
	for _, group := range []map[string]*tfprotov6.Schema{all.ResourceSchemas, all.DataSourceSchemas} {
		for name, s := range group {
			check(name, s.Block.Attributes)
		}
	}
}

func roundTrip[T any](t *testing.T, k kind[T]) {
	object := schemas(t).ResourceSchemas[typePrefix+k.name].ValueType()
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Make[T]().Draw(t, k.name)
		lowerEnums(reflect.ValueOf(&want))
		value, err := encoder{}.encode(object, want)
		if err != nil {
			t.Fatal(err)
		}
		got, known, err := decode[T](value)
		if err != nil || !known || !reflect.DeepEqual(got, want) {
			t.Fatalf("known %v, error %v, difference %s", known, err, cmp.Diff(want, got))
		}
	})
}

func TestDefinitionsSurviveConversion(t *testing.T) {
	roundTrip(t, connectionKind)
	roundTrip(t, mappingKind)
	roundTrip(t, ruleKind)
	roundTrip(t, taskKind)
}

// configuration makes a value from JSON, in which "?" is unknown.
func configuration(t *testing.T, resource, attributes string) tftypes.Value {
	t.Helper()
	object := schemas(t).ResourceSchemas[typePrefix+resource].ValueType()
	var plain any
	if err := json.Unmarshal([]byte("{"+attributes+"}"), &plain); err != nil {
		t.Fatal(err)
	}
	var mark func(any) any
	mark = func(v any) any {
		switch v := v.(type) {
		case map[string]any:
			for key := range v {
				v[key] = mark(v[key])
			}
		case []any:
			for i := range v {
				v[i] = mark(v[i])
			}
		case string:
			if v == "?" {
				return tftypes.UnknownValue
			}
		}
		return v
	}
	return encoder{}.value("", object, mark(plain))
}

func TestValidationWithUnknownValues(t *testing.T) {
	const task = `"name":"?","source":"?","target":"b","table_mappings":["?","?"],`
	for attributes, want := range map[string]string{
		`"name":"m","source_table":"?","include":"?"`:                                       "",
		`"name":"m","source_table":"a","filter":["?",{"column":"c","op":"?"}]`:              "",
		`"name":"m","source_table":"a","filter":[{"column":"c","op":"in","values":"?"}]`:    "",
		`"name":"m","source_table":"?","filter":[{"column":"?","op":"eq","values":[]}]`:     "filter[0].values",
		`"name":"m","source_table":"a","filter":[{"column":"c","op":"eq","values":[null]}]`: "filter[0].values[0]",
		task + `"mode":"?","schedule":{"cron":"?","time_zone":"?"}`:                         "",
		task + `"write_mode":"?","stop_on_errors":"?","start_from":{"now":"?"}`:             "",
		task + `"mode":"cdc","schedule":{"hourly":{"starting_at":"?"}}`:                     "schedule",
		task + `"mode":"CDC","error_actions":{"23P01":"Reject"}`:                            "",
		task + `"description":"?","write_mode":"fast"`:                                      "write_mode",
	} {
		var findings api.Findings
		if strings.HasPrefix(attributes, task) {
			findings = validate(configuration(t, "task", attributes), taskKind.validate)
		} else {
			findings = validate(configuration(t, "table_mapping", attributes), mappingKind.validate)
		}
		var got []string
		for _, f := range findings {
			got = append(got, f.Attribute)
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: want faults in %q, got %v", attributes, want, findings)
		}
	}
}

// The short cut must accept nothing that the framework refuses, as it does a required attribute that is null.
func TestValidationShortCutAgreesWithTheFramework(t *testing.T) {
	s := NewServer("test").(server)
	const table = `"name":"m","source_table":"a"`
	for attributes, want := range map[string]bool{
		table: true,
		table + `,"columns":[{"name":"c"}],"incremental":{"cursor_column":"c"}`: true,
		`"source_table":"a"`:                 false,
		table + `,"columns":[{"alias":"c"}]`: false,
		table + `,"columns":[null]`:          false,
		table + `,"incremental":{}`:          false,
		table + `,"name_case":"title"`:       false,
		table + `,"ref":"m@0"`:               false,
	} {
		config, err := tfprotov6.NewDynamicValue(mappingType(), configuration(t, "table_mapping", attributes))
		if err != nil {
			t.Fatal(err)
		}
		for _, either := range []tfprotov6.ProviderServer{s, s.frameworkServer} {
			resp, err := either.ValidateResourceConfig(t.Context(), &tfprotov6.ValidateResourceConfigRequest{
				TypeName: typePrefix + mappingKind.name, Config: &config,
				ClientCapabilities: &tfprotov6.ValidateResourceConfigClientCapabilities{WriteOnlyAttributesAllowed: true},
			})
			if err != nil || (len(resp.Diagnostics) == 0) != want {
				t.Errorf("%T on %s: %v, %v", either, attributes, resp.Diagnostics, err)
			}
		}
	}
}

func TestParsePath(t *testing.T) {
	for attribute, want := range map[string]path.Path{
		"filter[1].any[0].op":    path.Root("filter").AtListIndex(1).AtName("any").AtListIndex(0).AtName("op"),
		`error_actions["a.\"]"]`: path.Root("error_actions").AtMapKey(`a."]`),
	} {
		if got := parsePath(attribute); !got.Equal(want) {
			t.Errorf("%s: got %s", attribute, got)
		}
	}
}

func TestHandover(t *testing.T) {
	var h handovers
	if !h.claim("moved") || h.release(t.Context(), "moved") {
		t.Error("a claimed task is destroyed")
	}
	if !h.release(t.Context(), "gone") || h.claim("gone") {
		t.Error("a claim after the destruction was planned is accepted")
	}
}

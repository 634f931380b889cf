package schema

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// FuzzLex holds that names and texts come back from their quotes, also between comments.
func FuzzLex(f *testing.F) {
	f.Add("a`b", "it's \\ \x00 -- /* )")
	f.Fuzz(func(t *testing.T, name, text string) {
		sql := "/* ' */" + SQL.Quote(name) + "# `\n/*!80000 " + QuoteText(text) + "*/-- \""
		if got := lex(sql, 0); !slices.Equal(got, tokens{{quotedName, name}, {quotedText, text}}) {
			t.Errorf("%s is read as %v", sql, got)
		}
		want := "f(" + SQL.Quote(name) + ") + " + QuoteText(text)
		if got, _ := Enclosed("(" + want + ") COMMENT ')'"); got != want {
			t.Errorf("%s is read as %s", want, got)
		}
	})
}

// FuzzType holds that the spelling of a type means that type.
func FuzzType(f *testing.F) {
	for _, native := range []string{"INTEGER(4) ZEROFILL", "enum('a\\'b', 'b ') CHARSET latin1", "numeric(9, 2)", "char varying(9) binary", "float(30)", "text(300)"} {
		f.Add(native)
	}
	f.Fuzz(func(t *testing.T, native string) {
		if want, ok := server.ParseType(native, "utf8mb4_bin"); ok {
			if got, ok := server.ParseType(TypeSQL(want), "utf8mb4_bin"); !ok || !reflect.DeepEqual(got, want) {
				t.Errorf("%s is\n%+v, and its spelling\n%+v", native, want, got)
			}
		}
	})
}

// FuzzGrants holds that a grant on one table reaches it under any name, and gives no other privilege.
func FuzzGrants(f *testing.F) {
	f.Add("ON", "a`.`b")
	f.Fuzz(func(t *testing.T, schema, name string) {
		table := connector.TableName{Schema: schema + "s", Name: name + "t"}
		grants := ParseGrants([]connector.Row{{connector.Of("GRANT SELECT, CREATE VIEW ON " + SQL.Table(table) + " TO `u`@`%`")}})
		other := connector.TableName{Schema: table.Schema, Name: table.Name + "2"}
		if !slices.Equal(grants.Lacking(table, "SELECT", "CREATE"), []string{"CREATE"}) || len(grants.Lacking(other, "SELECT")) != 1 {
			t.Errorf("the grants are %+v", grants)
		}
	})
}

// FuzzField holds that no value can end its field or line of LOAD DATA, and that the server's escapes give it back.
func FuzzField(f *testing.F) {
	f.Add("\\N\t'\n\\")
	f.Fuzz(func(t *testing.T, text string) {
		field := string(AppendField(nil, &connector.Type{Kind: connector.Bytes}, connector.Of(text)))
		if back, _ := unquote("'"+strings.ReplaceAll(field, "'", "''")+"'", true); back != text || strings.ContainsAny(field, "\t\n") {
			t.Errorf("%q is written as %q", text, field)
		}
	})
}

package provider

import (
	"fmt"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/path"
)

// FuzzPath holds that a finding reaches its attribute whatever a map's key holds.
func FuzzPath(f *testing.F) {
	f.Add(uint16(3), `a"].b[0]\`)
	f.Fuzz(func(t *testing.T, index uint16, key string) {
		attribute := fmt.Sprintf("rules[%d].actions[%q].name", index, key)
		if want := path.Root("rules").AtListIndex(int(index)).AtName("actions").AtMapKey(key).AtName("name"); !parsePath(attribute).Equal(want) {
			t.Errorf("%s is read as %s", attribute, parsePath(attribute))
		}
	})
}

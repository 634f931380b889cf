package stream

import (
	"testing"

	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

package stall

import (
	"testing"

	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

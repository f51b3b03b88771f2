//go:build extended

package jobs

import (
	"testing"

	"github.com/tine-stream/tine/store/pgtest"
)

func TestPgBouncerMakesNoSettingMatter(t *testing.T) { testJobsDependOnNoSetting(t, pgtest.PgBouncer) }

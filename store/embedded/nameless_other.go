//go:build !linux

package embedded

import (
	"context"
	"fmt"
)

func (*cluster) runInUserNamespace(context.Context, string, program) error {
	return fmt.Errorf("%w: only Linux has them", errNoNamespace)
}

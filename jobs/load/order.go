package load

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
)

// MinInterval is the least time between two rounds. It keeps a load that watches from taking a core to list its files.
const MinInterval = 100 * time.Millisecond

// checkOrder returns the order with its defaults filled in and its path in plain form, or why it could never work.
func (l *Loads) checkOrder(j *registry.Job, order Order) (Order, error) {
	source, err := loadableSource(j, order.Source)
	if err != nil {
		return order, err
	}
	if order.Engine == "" && len(l.engines) > 0 {
		order.Engine = l.engines[0].Info().Name
	}
	engine, engineErr := l.engines.named(order.Engine)
	switch {
	case order.Path == "":
		err = errors.New("path must name a file, a folder or a glob")
	case engineErr != nil:
		err = engineErr
	case order.Format != "" && !slices.Contains(Formats, Format(order.Format)):
		err = fmt.Errorf("format must be one of %s, not %q", Formats, order.Format)
	case order.Every != 0 && order.Every < MinInterval:
		err = fmt.Errorf("every must be at least %v", MinInterval)
	case len(l.config.Places) == 0:
		return order, joberr.Errorf(joberr.ErrForbidden, "this server takes no loads: start it with --load-from and a folder that they may read")
	default:
		order, err = l.checkPath(order)
	}
	if outside, ok := errors.AsType[*OutsideError](err); ok {
		return order, joberr.Wrap(joberr.ErrForbidden, outside)
	}
	if err == nil {
		err = l.checkEngine(engine, order.Path, l.input(j.Plan, source, Format(order.Format)))
	}
	if err != nil {
		return order, joberr.Wrap(joberr.ErrInvalid, err)
	}
	return order, nil
}

// loadableSource refuses a source whose tuples would be lost at a join, since each of a load's batches has one source.
func loadableSource(j *registry.Job, name string) (*plan.Source, error) {
	source, err := j.Source(name)
	if err == nil {
		err = registry.CheckPushable(source)
	}
	if err != nil {
		return nil, err
	}
	if err := j.Plan.CheckPushAlone(source); err != nil {
		return nil, joberr.Errorf(joberr.ErrInvalid, "a load fills one source at a time, so %w", err)
	}
	return source, nil
}

// checkPath gives the order its path's plain form, and a format if it has none.
func (l *Loads) checkPath(order Order) (_ Order, err error) {
	if hasPassword(order.Path) {
		// The path is stored, and is shown in loads, dead letters and the server's log.
		return order, errors.New("the path has a password in it: give the credentials to the cluster that reads it instead")
	}
	order.Path, err = l.config.Places.Check(order.Path)
	if err != nil {
		return order, err
	}
	var files []File
	var listErr error
	if !IsURL(order.Path) {
		files, listErr = l.config.Places.List(order.Path, l.config.Manifests...)
	}
	// Any other failure to list may pass, so it is left for the load's first round to report.
	_, outside := errors.AsType[*OutsideError](listErr)
	if outside || errors.Is(listErr, ErrTooManyFiles) {
		return order, listErr
	}
	if order.Format == "" {
		format, err := FormatOf(append(pathsOf(files), order.Path)...)
		if err != nil {
			return order, cmp.Or(listErr, err)
		}
		order.Format = string(format)
	}
	return order, nil
}

// checkEngine refuses an engine that cannot read this input from this path, and names those that can.
func (l *Loads) checkEngine(engine Engine, path string, in Input) error {
	info := engine.Info()
	readsFormat := func(e Engine) bool { return slices.Contains(e.Info().Formats, in.Format) }
	remote, ok := engine.(RemoteEngine)
	switch {
	case !readsFormat(engine):
		return fmt.Errorf("the %s engine reads %s; %s needs %s", info.Name, joinWith("and", info.Formats), in.Format, l.engines.suggest(readsFormat))
	case !ok && IsURL(path):
		return fmt.Errorf("the %s engine reads the server's own files; a URL needs %s", info.Name, l.engines.suggest(isRemote))
	case !ok:
		return nil
	}
	if _, refusal := remote.Translate(in); refusal != nil {
		return refusal
	}
	return remote.CheckConfigured()
}

// suggest names the engines that meet a condition.
func (all engines) suggest(meets func(Engine) bool) string {
	names := all.names(meets)
	if len(names) == 0 {
		return "an engine that this server lacks"
	}
	return "the engine " + joinWith("or", names)
}

func joinWith[T ~string](conjunction string, words []T) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return strings.Join(texts, " "+conjunction+" ")
}

package load

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tine-stream/tine/jobs/ledger"
)

// RestTime is how long a file that cannot be followed as it grows must have been left alone, before a load that watches takes it.
const RestTime = time.Second

// latestBeside is how many files a round looks at whose names differ from a log's before its ending.
const latestBeside = 8

// chooseFiles gives a round those of the listed files that the source may lack, in whole or in part.
func (r *Round) chooseFiles(listed []File, isRemote bool) {
	for _, file := range listed {
		entry := r.Entry(file)
		// Only a later load reads again a file that gave no tuple, or two that watch it would take turns for ever.
		isDone := entry.Describes(file) && entry.Rest == nil && (!entry.IsEmpty || entry.Load >= r.ID) && (isRemote || !entry.LacksRecord())
		switch {
		case isDone && (entry.Load == r.ID || file.IsBeside), r.ignored[file.Path] == file:
		case isDone:
			r.found.Skipped++
		case r.changed[file.Path] == file, isRemote && entry.Format > 0 && !entry.Describes(file) && !entry.IsEmpty:
			r.SkipChanged(file)
		case !isRemote || !r.Watches || file.Age() >= RestTime:
			r.Files = append(r.Files, file)
			if !file.IsBeside {
				r.found.TotalBytes += file.Size - entry.BytesRead(file)
			}
		}
	}
	// The ledger must learn the content of files from before it, or it would take their copies for new.
	// A log's rotated files have its earlier lines, and show what has become of those that the source has.
	slices.SortStableFunc(r.Files, func(a, b File) int {
		if isOld := r.Entry(a).LacksRecord(); isOld && !r.Entry(b).LacksRecord() {
			return -1
		} else if !isOld && r.Entry(b).LacksRecord() {
			return 1
		}
		first, isFirstRotated := ledger.Unrotated(a.Path)
		second, isSecondRotated := ledger.Unrotated(b.Path)
		if first == second && isFirstRotated != isSecondRotated {
			return cmp.Compare(b.Path, a.Path)
		}
		return cmp.Or(cmp.Compare(first, second), cmp.Compare(a.ModifiedAt, b.ModifiedAt))
	})
}

// withRotated adds, to the files of a path that names files, those beside them to which they may have been rotated.
func (p Places) withRotated(path string, listed []File) []File {
	if info, err := os.Stat(path); strings.HasSuffix(path, "*") || err == nil && info.IsDir() {
		return listed
	}
	beside, _ := p.List(path + `[._\-]*`) // They are not what was asked for, so they may be unreadable.
	paths := map[string]bool{}
	for _, file := range listed {
		paths[file.Path] = true
	}
	for _, file := range beside {
		original, isRotated := ledger.Unrotated(filepath.Base(file.Path))
		if fits, _ := filepath.Match(filepath.Base(path), original); fits && isRotated && !paths[file.Path] {
			file.IsBeside, paths[file.Path] = true, true
			listed = append(listed, file)
		}
	}
	if ext := filepath.Ext(path); !strings.ContainsAny(filepath.Base(path), "*?[") && ext != "" {
		// Some programs rotate app.log to app.1.log or app-2026-03-01.log. Such names may as well be unrelated, and many.
		beside, _ = p.List(strings.TrimSuffix(path, ext) + `[._\-][0-9]*` + ext + "*")
		slices.SortFunc(beside, func(a, b File) int { return cmp.Compare(b.ModifiedAt, a.ModifiedAt) })
		for _, file := range beside[:min(len(beside), latestBeside)] {
			if !paths[file.Path] {
				file.IsBeside = true
				listed = append(listed, file)
			}
		}
	}
	return listed
}

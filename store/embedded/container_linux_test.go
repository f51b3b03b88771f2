package embedded

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// mountWithFSGroup changes the modes in a volume as Kubernetes does at every mount.
func mountWithFSGroup(t *testing.T, dir string) {
	t.Helper()
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		if info.IsDir() {
			return os.Chmod(path, info.Mode()|0o770|fs.ModeSetgid)
		}
		return os.Chmod(path, info.Mode()|0o660)
	}))
}

func TestStartsOnAVolumeThatItsGroupCanWriteTo(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, statements := range []string{writeRow, readRow} {
		mountWithFSGroup(t, dir)
		server := start(t, dir)
		wantAnswer(t, server.URL(), statements, "safe")
		info, err := os.Stat(filepath.Join(dir, dataFolder))
		must(t, errors.Join(err, server.Stop()))
		if mode := info.Mode().Perm(); mode != 0o700 {
			t.Errorf("the socket's folder has mode %o", mode)
		}
	}
}

// TestStartsUnderAUserIDWithNoName runs the test above in a process that has no name and no home.
func TestStartsUnderAUserIDWithNoName(t *testing.T) {
	t.Parallel()
	const nameless = 1_000_654_321
	dir := openTempDir(t)
	self, err := os.Executable()
	must(t, err)
	program, err := os.ReadFile(self)
	must(t, errors.Join(err, os.Chmod(dir, 0o777), os.WriteFile(filepath.Join(dir, "test"), program, 0o755)))

	cmd := exec.CommandContext(t.Context(), "./test", "-test.run=^TestStartsOnAVolumeThatItsGroupCanWriteTo$")
	cmd.Dir, cmd.Env = dir, []string{"TMPDIR=" + dir, "PATH=" + os.Getenv("PATH"), "TINE_POSTGRES_BIN=" + os.Getenv("TINE_POSTGRES_BIN")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nameless, Gid: nameless}}
	if os.Geteuid() != 0 {
		// Only root can become another user. Anyone can seem to be one, in a user namespace.
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: nameless, HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: nameless, HostID: os.Getegid(), Size: 1}},
		}
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

package process

import (
	"os/exec"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

var basicEnv = []string{
	"PATH", "PATHEXT", "HOME", "USERPROFILE", "HOMEDRIVE", "HOMEPATH", "APPDATA", "LOCALAPPDATA", "PROGRAMFILES",
	"SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "LANG", "TZ", "TMP", "TEMP", "USERNAME",
}

// Shell returns the command that runs a script with cmd.exe.
func Shell(script, dir string, env map[string]string) *exec.Cmd {
	cmd := Spec{[]string{"cmd.exe"}, dir, env}.Command()
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + script + `"`} // it has its own rules of quoting
	return cmd
}

// A group is a job, whose processes the system kills when its handle closes, as when this process dies.
type group struct {
	mu  sync.Mutex
	job windows.Handle
}

func (g *group) start(cmd *exec.Cmd) (err error) {
	g.job, err = windows.CreateJobObject(nil, nil)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			g.close()
		}
	}()
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.CreationFlags |= windows.CREATE_NEW_PROCESS_GROUP
	if err := cmd.Start(); err != nil {
		return err
	}
	// This fails for a child that has already exited. Any other that cannot join must not go on.
	var joined error
	if err := cmd.Process.WithHandle(func(h uintptr) {
		joined = windows.AssignProcessToJobObject(g.job,
			windows.Handle(h))
	}); err != nil || joined != nil {
		_ = cmd.Process.Kill()
	}
	return nil
}

func (g *group) signal(bool) { g.close() }

func (g *group) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.job != 0 {
		_ = windows.TerminateJobObject(g.job, 1)
		_ = windows.CloseHandle(g.job)
		g.job = 0
	}
}

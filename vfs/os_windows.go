package vfs

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

// syncDir only checks that dir exists: Windows has no sync for directories.
func syncDir(dir string) error {
	_, err := os.Stat(dir)
	return err
}

func freeSpace(dir string) (int64, error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, err
	}
	var free uint64
	err = windows.GetDiskFreeSpaceEx(name, &free, nil, nil)
	return int64(free), err
}

func isNoSpace(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL)
}

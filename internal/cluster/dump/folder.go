package dump

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// maxFiles has room for a folder and a log for each pod of the largest cluster that Kubernetes supports.
const maxFiles = 500_000

// ReadFolder is Read for the JSON and YAML files of a folder, at any depth, and then for each NAMESPACE/POD/logs.txt.
// It returns the names of the files that it skipped, as they are empty or have nothing to do with Kubernetes.
func ReadFolder(folder fs.FS, store func(Object)) (skipped []string, err error) {
	dumps, logFiles, err := listFolder(folder)
	if err != nil {
		return nil, err
	}
	for i, name := range slices.Concat(dumps, logFiles) {
		file, err := folder.Open(name)
		if err != nil {
			return nil, err
		}
		stored := false
		if pod := path.Dir(name); i >= len(dumps) {
			err = readLogs(file, path.Base(path.Dir(pod)), path.Base(pod), store)
		} else {
			err = Read(file, func(found Object) {
				stored = true
				store(found)
			})
		}
		file.Close()
		if !stored && (errors.Is(err, ErrEmpty) || errors.Is(err, errForeign)) {
			skipped = append(skipped, name)
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	if len(skipped) == len(dumps) {
		return nil, errors.New("this folder has no .json, .yaml or .yml file with Kubernetes objects: use the one that `kubectl cluster-info dump --output-directory` writes")
	}
	return skipped, nil
}

func listFolder(folder fs.FS) (dumps, logFiles []string, err error) {
	seen := 0
	err = fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if seen++; seen > maxFiles {
			return fmt.Errorf("it has more than the limit of %d files and folders", maxFiles)
		}
		base := strings.ToLower(entry.Name())
		// Hidden files include the ._NAME.json that macOS adds to archives.
		hidden := name != "." && strings.HasPrefix(base, ".")
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		if info, err := fs.Stat(folder, name); hidden || err == nil && !info.Mode().IsRegular() {
			return nil
		}
		if base == "logs.txt" {
			logFiles = append(logFiles, name)
		} else if slices.Contains([]string{".json", ".yaml", ".yml"}, path.Ext(base)) {
			dumps = append(dumps, name)
		}
		return nil
	})
	return dumps, logFiles, err
}

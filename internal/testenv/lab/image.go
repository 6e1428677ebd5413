package lab

import (
	"archive/tar"
	"bytes"
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const ociImage = "application/vnd.oci.image."

// Image is busybox in /bin, an empty /tmp, and files of the test's own.
type Image struct {
	// Files holds contents by absolute path. Anybody may read and run them.
	Files map[string][]byte
	// Bare leaves out busybox and /tmp, as FROM scratch does.
	Bare bool
	// User, WorkingDir, Entrypoint and Cmd are those of a Dockerfile. Without the last two, it runs sh.
	User, WorkingDir string
	Entrypoint, Cmd  []string
	// Architecture and OS are what the image claims, whatever its files are. The default is this machine's.
	Architecture, OS string
	// Indexed puts it in an index, from which a node of another platform refuses to pull. Without one, any node pulls it.
	Indexed bool
}

type platform struct {
	Architecture string `json:"architecture"`
	OS           string `json:"os"`
}

type imageConfig struct {
	platform
	Config struct {
		User, WorkingDir     string
		Entrypoint, Cmd, Env []string
	} `json:"config"`
	RootFS struct {
		Type    string   `json:"type"`
		DiffIDs []string `json:"diff_ids"`
	} `json:"rootfs"`
}

// A manifest has a config and layers, or as an index, other manifests.
type manifest struct {
	SchemaVersion int    `json:"schemaVersion"`
	MediaType     string `json:"mediaType"`
	Config        *blob  `json:"config,omitempty"`
	Layers        []blob `json:"layers,omitempty"`
	Manifests     []blob `json:"manifests,omitempty"`
}

// build returns the image's parts. The last manifest is the one to tag.
func (i Image) build(t T) (blobs, manifests []blob) {
	t.Helper()
	layer := newBlob(ociImage+"layer.v1.tar", i.pack(t))
	config := imageConfig{platform: platform{cmp.Or(i.Architecture, runtime.GOARCH), cmp.Or(i.OS, "linux")}}
	config.Config.User, config.Config.WorkingDir, config.Config.Entrypoint, config.Config.Cmd = i.User, i.WorkingDir, i.Entrypoint, i.Cmd
	if i.Entrypoint == nil && i.Cmd == nil {
		config.Config.Cmd = []string{"sh"}
	}
	config.Config.Env = []string{"PATH=/usr/local/bin:/usr/bin:/bin"}
	config.RootFS.Type, config.RootFS.DiffIDs = "layers", []string{layer.Digest}
	configBlob := jsonBlob(t, ociImage+"config.v1+json", config)

	add := func(m manifest) { manifests = append(manifests, jsonBlob(t, m.MediaType, m)) }
	add(manifest{SchemaVersion: 2, MediaType: ociImage + "manifest.v1+json", Config: &configBlob, Layers: []blob{layer}})
	if i.Indexed {
		manifests[0].Platform = &config.platform
		add(manifest{SchemaVersion: 2, MediaType: ociImage + "index.v1+json", Manifests: manifests})
	}
	return []blob{layer, configBlob}, manifests
}

func (i Image) pack(t T) []byte {
	t.Helper()
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	add := func(header tar.Header, content []byte) {
		header.Mode, header.Size = cmp.Or(header.Mode, 0o755), int64(len(content))
		must(t, "packing "+header.Name, archive.WriteHeader(&header))
		_, err := archive.Write(content)
		must(t, "packing "+header.Name, err)
	}
	if !i.Bare {
		add(tar.Header{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777}, nil)
		add(tar.Header{Name: "bin/busybox"}, BusyboxProgram(t))
		for applet := range strings.FieldsSeq(Command{Program: busyboxPath(), Args: []string{"--list"}}.Output(t)) {
			if applet != "busybox" {
				add(tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox"}, nil)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(i.Files)) {
		add(tar.Header{Name: strings.TrimPrefix(name, "/")}, i.Files[name])
	}
	must(t, "packing an image", archive.Close())
	return packed.Bytes()
}

func busyboxPath() string { return filepath.Join(binDir("runtime"), "busybox") }

// BusyboxProgram returns the bytes of a static ELF program for this machine.
func BusyboxProgram(t T) []byte {
	t.Helper()
	program, err := os.ReadFile(busyboxPath())
	must(t, "reading busybox (`make e2e-nodes` installs it)", err)
	return program
}

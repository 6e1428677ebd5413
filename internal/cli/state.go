package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"k8sdiag/internal/config"
	"k8sdiag/internal/state/auditrelay"
	"k8sdiag/internal/state/leader"
	"k8sdiag/internal/state/store"
	"k8sdiag/internal/text/textfile"
	"k8sdiag/internal/text/words"
)

const maxBackupBytes = 1 << 30

func newStateCommand(g *globals) *cobra.Command {
	export := &cobra.Command{
		Use: "export [FILE]", Short: "Write all state to a file, or to standard output", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return g.exportState(cmd, args) },
	}
	var overwrite bool
	imports := &cobra.Command{
		Use: "import FILE", Short: "Add a backup's records to the store; - is standard input", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return g.importState(cmd, args[0], overwrite) },
	}
	imports.Flags().BoolVar(&overwrite, "overwrite", false, "replace the records that the store already has")
	cmd := &cobra.Command{
		Use: "state", Short: "Back up silences and incidents, or move them to another store",
		Long:    "The store is the one that run would use: Redis if REDIS_URL is set, else the file at store.path.",
		Example: "  k8sdiag state export backup.json\n  REDIS_URL=redis://redis:6379 k8sdiag state import backup.json",
	}
	cmd.AddCommand(export, imports)
	return cmd
}

func (g *globals) openStore(cmd *cobra.Command, mustExist bool) (store.Store, error) {
	cfg, err := config.Load(g.configPath)
	if err != nil {
		return nil, err
	}
	secrets, err := config.LoadSecrets()
	if err != nil {
		return nil, err
	}
	switch info, err := os.Stat(cfg.Store.Path); {
	case !mustExist || secrets.RedisURL.IsSet():
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no store at %s, and REDIS_URL is not set", cfg.Store.Path)
	case err == nil && info.Size() == 0:
		return nil, fmt.Errorf("there is no store at %s: the file is empty", cfg.Store.Path)
	}
	return store.Open(cmd.Context(), secrets.RedisURL.Reveal(), cfg.Store.Path, newLogger(cmd.ErrOrStderr(), cfg.Log))
}

func (g *globals) exportState(cmd *cobra.Command, args []string) error {
	s, err := g.openStore(cmd, true)
	if err != nil {
		return err
	}
	defer s.Close()
	var backup bytes.Buffer
	n, err := store.Export(cmd.Context(), s, &backup, leader.Bucket, auditrelay.Bucket)
	if err != nil {
		return err
	}
	if len(args) == 0 || args[0] == "-" {
		_, err = backup.WriteTo(cmd.OutOrStdout())
	} else {
		err = writeNew(args[0], backup.Bytes())
	}
	if err == nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "Exported "+words.Count(n, "record")+".")
	}
	return err
}

// writeNew refuses a file that exists: by a slip it may be the store itself, or the only good backup.
func writeNew(name string, data []byte) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

func (g *globals) importState(cmd *cobra.Command, name string, overwrite bool) error {
	var backup *store.Backup
	err := readInput(cmd, name, func(name string, r io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(textfile.NewReader(r), maxBackupBytes+1))
		if len(data) > maxBackupBytes {
			err = errors.New("a backup may be 1 GiB at most")
		}
		if err == nil {
			backup, err = store.ParseBackup(data)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	s, err := g.openStore(cmd, false)
	if err != nil {
		return err
	}
	defer s.Close()
	n, err := backup.Import(cmd.Context(), s, overwrite)
	if err == nil {
		fmt.Fprintf(cmd.OutOrStdout(), "Imported %s; kept %d that the store already had; left out %d that had expired.\n", words.Count(n.Written, "record"), n.Kept, n.Expired)
	}
	return err
}

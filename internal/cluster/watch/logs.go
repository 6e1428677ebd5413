package watch

import (
	"context"
	"fmt"
	"io"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"k8sdiag/internal/cluster/logs"
)

// OpenLog is a logs.Opener.
func (c *Client) OpenLog(ctx context.Context, r logs.Request) (io.ReadCloser, error) {
	if len(validation.IsDNS1123Label(r.Namespace))+len(validation.IsDNS1123Subdomain(r.Pod)) > 0 {
		return nil, fmt.Errorf("%q is not the name of a pod", r.Namespace+"/"+r.Pod)
	}
	request := c.rest.Get().AbsPath("/api/v1/namespaces", r.Namespace, "pods", r.Pod, "log").
		Param("container", r.Container).Param("tailLines", strconv.Itoa(r.Lines))
	if r.Previous {
		request.Param("previous", "true")
	}
	if r.Timestamps {
		request.Param("timestamps", "true")
	}
	body, err := request.Stream(WithoutClientLogs(ctx))
	if err != nil {
		return nil, fmt.Errorf("reading the log of %s/%s: %w", r.Namespace, r.Pod, c.explain(err))
	}
	return body, nil
}

// CheckLogAccess asks for the log of a pod that does not exist: the API server checks the right before it looks for the pod.
func CheckLogAccess(ctx context.Context, cfg *rest.Config, namespace string) error {
	client, err := NewClient(cfg)
	if err != nil {
		return err
	}
	defer client.Disconnect()
	_, err = logs.Opener(client.OpenLog).Get(ctx, logs.Request{Namespace: namespace, Pod: "k8sdiag-checks-its-rights", Lines: 1})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

package main

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// check asks the registry whether it would take a push, so that a refusal comes before the build.
func (d *destination) check() error {
	if err := remote.CheckPushPermission(d.repository.Tag(d.tags[0]), d.login, remote.DefaultTransport); err != nil {
		return d.explain(err)
	}
	return nil
}

// push sends the image that pack wrote to dir under every tag, and prints how to install it.
func (d *destination) push(dir string) error {
	index, err := packed(dir)
	if err != nil {
		return err
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	for _, tag := range d.tags {
		if err := remote.WriteIndex(d.repository.Tag(tag), index, remote.WithAuthFromKeychain(d.login)); err != nil {
			return fmt.Errorf("tag %s: %w", tag, d.explain(err))
		}
		fmt.Printf("Pushed %s:%s@%s\n", d.given, tag, digest)
	}
	fmt.Printf("\nInstall it with:\n\n  helm upgrade --install berth %s --namespace berth-system --create-namespace --set image.repository=%s\n", chartDir, d.given)
	return nil
}

func (d *destination) explain(err error) error {
	answer, ok := errors.AsType[*transport.Error](err)
	if !ok || answer.StatusCode != http.StatusUnauthorized && answer.StatusCode != http.StatusForbidden {
		return fmt.Errorf("cannot push to %s: %w", d.given, err)
	}
	host, _, _ := strings.Cut(d.given, "/")
	return fmt.Errorf("the registry refused a push to %s with %s: %w\nSet %s and %s, or run docker login %s, for an account that may push there",
		d.given, d.login.source, err, usernameVariable, passwordVariable, host)
}

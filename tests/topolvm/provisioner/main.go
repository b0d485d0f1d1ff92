// Provisioner stands in for external-provisioner, which cannot be had as a Go module. It runs the same
// controller library with the same default rates, and turns claims into calls on TopoLVM's CSI socket.
package main

import (
	"context"
	"flag"
	"log"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/sig-storage-lib-external-provisioner/v13/controller"
)

const (
	driverName  = "topolvm.io"
	topologyKey = "topology.topolvm.io/node"
	callTimeout = 10 * time.Second
)

func main() {
	kubeconfig := flag.String("kubeconfig", "", "the path of a kubeconfig")
	socket := flag.String("csi-address", "", "the unix socket of topolvm-controller")
	flag.Parse()
	if err := run(context.Background(), *kubeconfig, *socket); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, kubeconfig, socket string) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	conn, err := grpc.NewClient("unix:"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
	if err != nil {
		return err
	}
	driver, client := csi.NewControllerClient(conn), limited(*config, 5, 10)
	factory := informers.NewSharedInformerFactory(client, 0)
	capacity, err := newPublisher(driver, limited(*config, 1, 5), factory)
	if err != nil {
		return err
	}
	p := &provisioner{
		driver: driver, capacity: capacity,
		claims: factory.Core().V1().PersistentVolumeClaims().Lister(), volumes: factory.Core().V1().PersistentVolumes().Lister(),
	}
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	go capacity.run(ctx)

	backoff := func() workqueue.TypedRateLimiter[string] {
		return workqueue.NewTypedItemExponentialFailureRateLimiter[string](time.Second, 5*time.Minute)
	}
	controller.NewProvisionController(ctx, client, driverName, p,
		controller.LeaderElection(false), controller.Threadiness(100), controller.AddFinalizer(true),
		controller.RateLimiter(backoff()), controller.CreateProvisionedPVLimiter(backoff()),
		controller.FailedProvisionThreshold(0), controller.FailedDeleteThreshold(0),
		controller.ProvisionTimeout(callTimeout), controller.DeletionTimeout(callTimeout),
	).Run(ctx)
	return nil
}

func limited(config rest.Config, qps float32, burst int) kubernetes.Interface {
	config.QPS, config.Burst = qps, burst
	return kubernetes.NewForConfigOrDie(&config)
}

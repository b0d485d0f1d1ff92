// Karpenter runs Karpenter's controllers on its kwok provider, whose nodes are only objects. It takes
// Karpenter's own flags, and listens on no port.
package main

import (
	"log"

	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	kwok "sigs.k8s.io/karpenter/kwok/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/operator"
)

func main() {
	// Karpenter's flags choose its ports but not their address, which is every interface.
	newManager := ctrl.NewManager
	ctrl.NewManager = func(config *rest.Config, options ctrl.Options) (ctrl.Manager, error) {
		options.Metrics.BindAddress, options.HealthProbeBindAddress = "0", "0"
		return newManager(config, options)
	}

	ctx, op := operator.NewOperator()
	types, err := kwok.ConstructInstanceTypes(ctx)
	if err != nil {
		log.Fatalf("reading the instance types: %v", err)
	}
	client := op.GetClient()
	provider := kwok.NewCloudProvider(ctx, client, types)
	nodes := state.NewCluster(op.Clock, client, provider)
	all := controllers.NewControllers(ctx, op.Manager, op.Clock, client, op.EventRecorder, provider, provider, nodes, op.InstanceTypeStore)
	op.WithControllers(ctx, all...).Start(ctx)
}

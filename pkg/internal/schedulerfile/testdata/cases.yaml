# Each case is a whole `file`, a `body` that follows apiVersion and kind, or one `plugin` of a profile's
# pluginConfig. It has a `fault`, a `doubt`, or neither. The tests in /tests also give each to kube-scheduler.

- body: ""
- body: |
    leaderElection: {leaderElect: true}
    extenders:
    - {urlPrefix: "http://127.0.0.1:9251", filterVerb: predicate, prioritizeVerb: prioritize, weight: 1, nodeCacheCapable: false,
       managedResources: [{name: topolvm.io/capacity, ignoredByScheduler: true}]}
- file: '{"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}'
- file: "\uFEFF---\r\napiVersion: kubescheduler.config.k8s.io/v1\r\nkind: KubeSchedulerConfiguration\r\n---\r\n"
- body: "extenders: [&berth {urlPrefix: a, ignorable: yes, enableHTTPS: true}, *berth]"
- body: "leaderElection: {leaderElect: false, resourceLock: endpoints}"
- {body: "profiles: [{plugins: {score: {disabled: [{name: '*'}, {name: Gone}], enabled: [{name: ImageLocality, weight: 2}]}}}]", doubt: were not checked}
- {body: "profiles: [{plugins: {multiPoint: {disabled: [{name: '*'}], enabled: [{name: PrioritySort}, {name: DefaultBinder}]}}}]", doubt: were not checked}
- plugin: "{name: Elsewhere, args: {anything: 1}}"
- plugin: "{name: DefaultPreemption}"
- {plugin: "{name: DefaultPreemption, args: {kind: DefaultPreemptionArgs, minCandidateNodesPercentage: 0}}", doubt: were not checked}
- {plugin: "{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated, resources: [{name: cpu}]}}}", doubt: were not checked}

# The file as a whole
- {file: "apiVersion: kubescheduler.config.k8s.io/v1beta3\nkind: KubeSchedulerConfiguration", fault: 'v1beta3" is not served'}
- {file: "kind: KubeSchedulerConfiguration", fault: apiVersion is missing}
- {file: "apiVersion: kubescheduler.config.k8s.io/v1", fault: "Write kind: KubeSchedulerConfiguration"}
- {file: "apiVersion: kubescheduler.config.k8s.io/v1\nKind: KubeSchedulerConfiguration", fault: nearest real key is kind}
- {file: "{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration}", fault: is read as JSON}
- {file: "kind: Pod\n---\napiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration", fault: only the first is read}
- {body: "---\nparallelism: 0", doubt: ignores all that follows}

# Keys and types
- {body: "extenders: [{urlPrefix: a, enableHttps: false}]", fault: '"extenders[0].enableHttps" Correct or remove it. The nearest real key is enableHTTPS'}
- {body: "extenders: [{urlPrefix: a, nodeCacheCapeable: true}]", fault: nearest real key is nodeCacheCapable}
- {body: "extender: []", fault: nearest real key is extenders}
- {body: "metadata: {name: a}", fault: unknown key "metadata"}
- {body: "parallelism: 1\nparallelism: 2", fault: 'a key is repeated: line 4: key "parallelism"'}
- {file: '{"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration", "profiles": [], "profiles": []}', fault: a key is repeated}
- {body: "extenders: [{urlPrefix: a, weight: '1'}]", fault: extenders.weight cannot take this string Write a whole number}
- {body: "extenders: [{urlPrefix: a, httpTimeout: 5}]", fault: a duration such as 5s}
- {body: "extenders: [{urlPrefix: a, httpTimeout: 5 seconds}]", fault: A duration is written as 5s}
- {body: "extenders: {urlPrefix: a}", fault: Write a list}

# Values
- {body: "extenders: [{urlPrefix: a, prioritizeVerb: prioritize}]", fault: no positive weight}
- {body: "extenders: [{managedResources: [{name: a.io/b}]}, {managedResources: [{name: a.io/b}]}]", fault: two entries manage a.io/b}
- {body: "extenders: [{managedResources: [{name: capacity}]}]", fault: not an extended resource}
- {body: "extenders: [{bindVerb: a}, {bindVerb: b}]", fault: 2 entries have a bindVerb}
- {body: "extenders: [{tlsConfig: {insecure: true, caData: YQ==}}]", fault: is insecure}
- {body: "extenders: [{tlsConfig: {caFile: /no/such/file}}]", doubt: were not checked}
- {body: "percentageOfNodesToScore: 101", fault: from 0 to 100}
- {body: "parallelism: 0", fault: parallelism is 0}
- {body: "clientConnection: {burst: -1}", fault: burst is -1}
- {body: "podInitialBackoffSeconds: 11", fault: podMaxBackoffSeconds is 10 Write 11 or more}
- {body: "leaderElection: {resourceLock: endpoints}", fault: Write leases}
- {body: "leaderElection: {leaseDuration: 5s}", fault: leaseDuration 5s}

# Profiles and plugins
- {body: "profiles: [{schedulerName: a}, {schedulerName: a}]", fault: profiles has "a" twice}
- {body: "profiles: [{schedulerName: a}, {}]", fault: "profiles[1] has no schedulerName"}
- {body: "profiles: [{percentageOfNodesToScore: -1}]", fault: is -1}
- {body: "profiles: [{pluginConfig: [{name: NodeAffinity}, {name: NodeAffinity}]}]", fault: twice}
- {body: "profiles: [{plugins: {score: {enabled: [{name: ImageLocalty}]}}}]", doubt: "profiles[0].plugins were not checked"}

# Arguments of plugins
- {plugin: "{name: DefaultPreemption, args: {minCandidateNodePercentage: 100}}", fault: nearest real key is minCandidateNodesPercentage}
- {plugin: "{name: DefaultPreemption, args: {kind: NodeAffinityArgs}}", fault: they are implied}
- {plugin: "{name: DefaultPreemption, args: {apiVersion: kubescheduler.config.k8s.io/v1beta3}}", fault: they are implied}
- {plugin: "{name: NodeResourcesFit, args: {ignoredResources: a}}", fault: Write a list}
- {plugin: "{name: DefaultPreemption, args: {minCandidateNodesPercentage: 200}}", doubt: args were not checked}
- {plugin: "{name: NodeResourcesFit, args: {ignoredResources: [a b]}}", doubt: args were not checked}
- {plugin: "{name: NodeResourcesFit, args: {scoringStrategy: {type: Binpack}}}", doubt: args were not checked}
- {plugin: "{name: VolumeBinding, args: {bindTimeoutSeconds: -1}}", doubt: args were not checked}

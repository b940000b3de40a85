import type { ResourceList } from "../../kube/resource-limits.ts";
import type { Platform } from "../../stack/model/stack.ts";

/** The pod in which the sweep and the probes of `verify` each run a script. It passes `restricted` Pod Security. */

const DEFAULT_IMAGE = "docker.io/library/node:24-alpine";
export const CONTAINER = "nsjoin";

interface NodePod {
  readonly script: string;
  readonly image: string | undefined;
  readonly platform: Platform;
  readonly resources: { readonly requests: ResourceList; readonly limits: ResourceList };
  /** More fields of the container. */
  readonly container?: object;
}

/** The stock image's user is root, so the pod names another. OpenShift picks one itself, and refuses any other. */
const NOBODY = 65534;

export function nodePod({ script, image = DEFAULT_IMAGE, platform, resources, container }: NodePod) {
  const isOpenShift = platform === "openshift";
  return {
    annotations: {
      // A mesh's proxy answers connections itself, and keeps a finished pod alive.
      "sidecar.istio.io/inject": "false",
      "linkerd.io/inject": "disabled",
      // An admin's pod could otherwise be admitted by a constraint that picks no user.
      ...(isOpenShift && { "openshift.io/required-scc": "restricted-v2" }),
    },
    spec: {
      restartPolicy: "Never",
      enableServiceLinks: false,
      nodeSelector: { "kubernetes.io/os": "linux" },
      securityContext: {
        runAsNonRoot: true,
        ...(!isOpenShift && { runAsUser: NOBODY, runAsGroup: NOBODY }),
        seccompProfile: { type: "RuntimeDefault" },
      },
      containers: [
        {
          name: CONTAINER,
          image,
          command: ["node", "--input-type=module", "--eval", unexpanded(script)],
          resources,
          terminationMessagePolicy: "FallbackToLogsOnError",
          securityContext: {
            allowPrivilegeEscalation: false,
            readOnlyRootFilesystem: true,
            capabilities: { drop: ["ALL"] },
          },
          ...container,
        },
      ],
    },
  };
}

/** In a command, the kubelet takes `$(NAME)` for a variable and `$$` for one dollar. */
function unexpanded(text: string): string {
  return text.replace(/\$(?=[$(])/g, "$$$$");
}

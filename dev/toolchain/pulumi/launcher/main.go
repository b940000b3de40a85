// Command pulumi-language-nodejs stands in for Pulumi's Node language host, which is not published as a Go module.
// It only starts npm and the runners that ship in @pulumi/pulumi, and must gain no behaviour that the official host lacks.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
)

// The runner exits with this status once it has shown the user its error.
const alreadyReported = 32

type host struct {
	rpc.UnimplementedLanguageRuntimeServer
	engine string
}

func (*host) GetPluginInfo(context.Context, *emptypb.Empty) (*rpc.PluginInfo, error) {
	return &rpc.PluginInfo{}, nil
}

func (*host) GetRequiredPackages(context.Context, *rpc.GetRequiredPackagesRequest) (*rpc.GetRequiredPackagesResponse, error) {
	return &rpc.GetRequiredPackagesResponse{}, nil
}

func (*host) InstallDependencies(req *rpc.InstallDependenciesRequest, server rpc.LanguageRuntime_InstallDependenciesServer) error {
	streams, stdout, stderr, err := rpcutil.MakeInstallDependenciesStreams(server, false)
	if err != nil {
		return err
	}
	defer streams.Close()
	cmd := exec.CommandContext(server.Context(), "npm", "install")
	cmd.Dir, cmd.Stdout, cmd.Stderr = req.Info.ProgramDirectory, stdout, stderr
	return cmd.Run()
}

func (h *host) Run(ctx context.Context, req *rpc.RunRequest) (*rpc.RunResponse, error) {
	args := []string{
		"--monitor", req.MonitorAddress, "--engine", h.engine, "--organization", req.Organization,
		"--project", req.Project, "--root-directory", req.Info.RootDirectory, "--stack", req.Stack,
		"--pwd", req.Pwd, "--parallel", strconv.Itoa(int(req.Parallel)),
	}
	if req.DryRun {
		args = append(args, "--dry-run")
	}
	cmd, err := runner(ctx, "run", req.Info, append(args, req.Info.EntryPoint))
	if err != nil {
		return &rpc.RunResponse{Error: err.Error()}, nil
	}
	config, _ := json.Marshal(req.Config)
	secretKeys, _ := json.Marshal(append([]string{}, req.ConfigSecretKeys...))
	cmd.Env = append(cmd.Env, "PULUMI_CONFIG="+string(config), "PULUMI_CONFIG_SECRET_KEYS="+string(secretKeys))
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr

	switch status, err := exitStatus(cmd); {
	case err != nil:
		return &rpc.RunResponse{Error: err.Error()}, nil
	case status == alreadyReported:
		return &rpc.RunResponse{Bail: true}, nil
	case status != 0:
		return &rpc.RunResponse{Error: fmt.Sprintf("Program exited with non-zero exit code: %d", status)}, nil
	}
	return &rpc.RunResponse{}, nil
}

func (*host) RunPlugin(req *rpc.RunPluginRequest, server rpc.LanguageRuntime_RunPluginServer) error {
	cmd, err := runner(server.Context(), "run-policy-pack", req.Info, append(req.Args, req.Info.ProgramDirectory))
	if err != nil {
		return err
	}
	streams, stdout, stderr, err := rpcutil.MakeRunPluginStreams(server, false)
	if err != nil {
		return err
	}
	defer streams.Close()
	cmd.Dir, cmd.Env = req.Info.ProgramDirectory, append(cmd.Env, req.Env...)
	cmd.Stdout, cmd.Stderr = stdout, stderr

	status, err := exitStatus(cmd)
	if err != nil {
		return err
	}
	return server.Send(&rpc.RunPluginResponse{Output: &rpc.RunPluginResponse_Exitcode{Exitcode: int32(status)}})
}

// runner prepares one of the commands of the @pulumi/pulumi that the program's folder resolves to.
func runner(ctx context.Context, name string, info *rpc.ProgramInfo, args []string) (*exec.Cmd, error) {
	resolve := exec.CommandContext(ctx, "node", "-p", "require.resolve(process.argv[1])", "@pulumi/pulumi/cmd/"+name)
	resolve.Dir = info.ProgramDirectory
	script, err := resolve.Output()
	if err != nil {
		return nil, fmt.Errorf("@pulumi/pulumi is not installed for %s: %w", info.ProgramDirectory, err)
	}
	cmd := exec.CommandContext(ctx, "node", append([]string{strings.TrimSpace(string(script))}, args...)...)
	cmd.Env = os.Environ()
	if info.Options.AsMap()["typescript"] != false {
		cmd.Env = append(cmd.Env, "PULUMI_NODEJS_TYPESCRIPT=true")
	}
	return cmd, nil
}

func exitStatus(cmd *exec.Cmd) (int, error) {
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode(), nil
	}
	return 0, err
}

func main() {
	server, err := rpcutil.ServeWithOptions(rpcutil.ServeOptions{Init: func(s *grpc.Server) error {
		rpc.RegisterLanguageRuntimeServer(s, &host{engine: os.Args[len(os.Args)-1]})
		return nil
	}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(server.Port)
	if err := <-server.Done; err != nil {
		log.Fatal(err)
	}
}

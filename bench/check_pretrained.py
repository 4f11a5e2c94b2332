"""Checks that pretrained models, exported the plain way, match PyTorch and compile to int8."""

from harness import MIN_INT8_SHARE, energy, make_parser, prepare, quantized_share, sqnr_db
from workloads import WORKLOADS, unpadded

CHECKED_CALLS = 2
MIN_FLOAT_SQNR_DB = 80


def main() -> None:
    args = make_parser(__doc__, WORKLOADS).parse_args()
    failed = []
    print(f"{'':<14}{'float SQNR':>12}{'int8 SQNR':>12}{'int8 MACs':>12}")
    for name in args.models:
        workload = WORKLOADS[name](args.data)
        model = prepare(workload, args.work / name)
        program = model.with_suffix(".q8p")
        args.q8c.compile(model, program, "--max-samples", "16")
        share = quantized_share(args.q8c.call("explain", program, "--json"))
        calls = workload.evaluation[:CHECKED_CALLS]
        wanted = [unpadded(call, workload.first_output(workload.module, call)) for call in calls]
        figures = []
        for path in (model, program):
            outputs = map(unpadded, calls, args.q8c.first_outputs(path, calls))
            noise = sum(energy(got - want) for got, want in zip(outputs, wanted, strict=True))
            figures.append(sqnr_db(sum(map(energy, wanted)), noise))
        print(f"{name:<14}{figures[0]:>9.1f} dB{figures[1]:>9.1f} dB{share:>12.1%}", flush=True)
        if not (figures[0] >= MIN_FLOAT_SQNR_DB and share >= MIN_INT8_SHARE):
            failed.append(name)
    if failed:
        raise SystemExit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()

// Runs one PowerShell program inside a sandbox, and reports its value or its error.
//
// .NET calls this class before pwsh's own `Main`, which then never runs. The harness is C#, compiled
// at installation: as a script it would take longer to start than pwsh does.

using System.Management.Automation;
using Abacist;

internal static class StartupHook
{
    private const string Sample = """
        function Get-Share($amount, $parts) { return $amount / $parts }
        $hours = 3, 4, 5
        $total = 0
        foreach ($hour in $hours) { if ($hour -gt 1 -and $hour % 2 -ne 0) { $total += 12.5 * $hour } }
        for ($i = 0; $i -lt $hours.Count; $i++) { $total = $total - $hours[$i] * 2 + 1 }
        $label = "total: $total".ToUpper() + ('{0:N1}' -f $total)
        $sum = (1..4 | Where-Object { $_ -gt 1 } | ForEach-Object { $_ * 2 } | Sort-Object | Measure-Object -Sum).Sum
        [pscustomobject]@{ Label = $label; Share = [math]::Round((Get-Share $total 4) + $sum, 2) }
        """;

    public static void Initialize()
    {
        var session = new Session();
        while (true)
        {
            Channel.Send("ready", $"{{\"toolchain\":\"powershell {PSVersionInfo.PSVersion}\"}}");
            var request = Channel.Receive();
            if (request.Source != null)
            {
                Channel.Finish(session.Run(request));
            }
            session.Run(new Request { Source = Sample, IsStrict = true, IsAnswering = true, Seed = 1 });
            session = new Session();
        }
    }
}

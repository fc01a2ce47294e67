// Checks a program, runs it in a runspace of its own, and takes its value.

using System;
using System.Collections.Generic;
using System.Linq;
using System.Management.Automation;
using System.Management.Automation.Language;
using System.Management.Automation.Runspaces;
using System.Text.RegularExpressions;
using Microsoft.PowerShell.Commands;
using static Abacist.Errors;

namespace Abacist;

internal sealed class Session
{
    private readonly ProgramHost host = new();
    private readonly Runspace runspace;

    public Session()
    {
        runspace = RunspaceFactory.CreateRunspace(host, InitialSessionState.CreateDefault2());
        runspace.Open();
        // Else a program goes on after an error, and gives a value that is wrong.
        runspace.SessionStateProxy.SetVariable("ErrorActionPreference", ActionPreference.Stop);
        // Else a list in a table's cell is cut short after four items.
        runspace.SessionStateProxy.SetVariable("FormatEnumerationLimit", -1);
    }

    public Report Run(Request request)
    {
        // Properties that are scripts need it.
        Runspace.DefaultRunspace = runspace;
        var tree = Parser.ParseInput(request.Source, out _, out var faults);
        if (faults.Length > 0)
        {
            return Failure(Raised("syntax", "ParserError", faults[0].Message, Frame(faults[0].Extent.StartLineNumber)));
        }
        if (request.IsStrict && !new Check(tree, request.Allowed, request.Lifted, runspace).Passes())
        {
            return new Report(1);
        }
        var source = WithReporting(request, tree, out var output);
        runspace.SessionStateProxy.SetVariable(Output.Variable, output);
        try
        {
            Prepare(request);
            Invoke(source, request.Arguments, tree, output);
            if ((host.Status & 0xFF) is var status and not 0)
            {
                return Failure(Raised("runtime", "Exit", $"the program exited with status {status}"), status);
            }
            Rounding.Check(request, tree);
            return new Report(0, $",\"value\":{Answer() ?? output.Value() ?? "null"},\"caught\":{Channel.Json(output.Caught)}");
        }
        catch (NotAValueException why)
        {
            return Failure(Raised("runtime", "InvalidValue", $"`$answer` gives {why.Message}: a number, text, date, array or object is needed"));
        }
        catch (Exception error)
        {
            return Failure(Describe((error as IContainsErrorRecord)?.ErrorRecord ?? new ErrorRecord(error, "", ErrorCategory.NotSpecified, null), error));
        }
    }

    private string Answer()
    {
        var answer = runspace.SessionStateProxy.PSVariable.Get("answer")?.Value;
        return Encoder.Unwrap(answer) switch
        {
            null => null,
            ErrorRecord error => throw new RuntimeException(error.ToString(), null, error),
            Exception error => throw error,
            _ => Encoder.Encode(answer),
        };
    }

    private void Prepare(Request request)
    {
        foreach (var table in request.Tables)
        {
            if (request.UsesReflection || request.Source.Contains(table[0], StringComparison.OrdinalIgnoreCase))
            {
                runspace.SessionStateProxy.SetVariable(table[0], Tables.Load(table[0], table[1..]));
            }
        }
        // A name that was never set would count as 0.
        var steps = request.IsAnswering ? "Set-StrictMode -Version 1;" : "";
        if (request.Seed is int seed && request.Source.Contains("random", StringComparison.OrdinalIgnoreCase))
        {
            steps += $"$null = Get-Random -SetSeed {seed}";
        }
        if (steps != "")
        {
            using var shell = PowerShell.Create(runspace);
            shell.AddScript(steps).Invoke();
        }
    }

    private void Invoke(string source, List<string> arguments, ScriptBlockAst tree, Output output)
    {
        using var shell = PowerShell.Create(runspace).AddScript(source);
        var rest = new Queue<string>(arguments);
        while (rest.TryDequeue(out var argument))
        {
            var named = tree.ParamBlock?.Parameters.FirstOrDefault(parameter => argument.Equals($"-{parameter.Name.VariablePath}", StringComparison.OrdinalIgnoreCase));
            _ = named == null ? shell.AddArgument(argument)
                : named.StaticType == typeof(SwitchParameter) || rest.Count == 0 ? shell.AddParameter(argument[1..])
                : shell.AddParameter(argument[1..], rest.Dequeue());
        }
        shell.AddCommand(new CmdletInfo("Watch-Output", typeof(WatchOutputCommand))).AddParameter("Output", output);
        shell.AddCommand(new CmdletInfo("Out-Default", typeof(OutDefaultCommand)));
        shell.Streams.Error.DataAdding += (_, added) => Console.Error.WriteLine(added.ItemAdded);
        // Else it is left for `[Console]::In` and `Read-Host`.
        var readsInput = tree.ProcessBlock != null || tree.Find(IsInput, false) != null;
        shell.Invoke(readsInput ? InputLines() : null);
    }

    private static bool IsInput(Ast node) =>
        node is VariableExpressionAst variable && variable.VariablePath.UserPath.Equals("input", StringComparison.OrdinalIgnoreCase);

    private static IEnumerable<string> InputLines()
    {
        while (Console.In.ReadLine() is string line)
        {
            yield return line;
        }
    }

    /// <summary>No line moves, so errors keep their numbers.</summary>
    private static string WithReporting(Request request, ScriptBlockAst tree, out Output output)
    {
        var source = request.Source;
        var statements = tree.EndBlock?.Statements;
        var last = statements?.Count > 0 ? statements[^1] : null;
        var stages = (last as PipelineAst)?.PipelineElements;
        var lastCommand = stages?[^1] as CommandAst;
        var additions = new SortedList<int, string>();
        // It would turn the objects into text.
        if (stages?.Count > 1 && IsPlainLayout(lastCommand))
        {
            var (start, end) = (stages[^2].Extent.EndOffset, lastCommand.Extent.EndOffset);
            source = source[..start].PadRight(end) + source[end..];
            lastCommand = stages[^2] as CommandAst;
        }
        else if (stages?.Count > 1 && NamesColumns(lastCommand))
        {
            var (name, end) = (lastCommand.CommandElements[0].Extent, lastCommand.CommandElements.Last(element => element is not CommandParameterAst).Extent.EndOffset);
            source = (source[..name.StartOffset] + "select".PadRight(name.Text.Length) + source[name.EndOffset..end]).PadRight(lastCommand.Extent.EndOffset) + source[lastCommand.Extent.EndOffset..];
        }
        if (last != null)
        {
            additions.Add(last.Extent.StartOffset, $"${Output.Variable}.BeginLast();");
        }
        foreach (var handler in request.IsAnswering ? tree.FindAll(node => node is CatchClauseAst, true) : [])
        {
            additions.Add(((CatchClauseAst)handler).Body.Extent.StartOffset + 1, $"$global:{Output.Variable}.KeepCaught($_);");
        }
        if (request.Explains && statements != null)
        {
            AddSteps(statements, additions);
        }
        for (var index = additions.Count - 1; index >= 0; index--)
        {
            source = source.Insert(additions.Keys[index], additions.Values[index]);
        }
        output = new Output(last, lastCommand);
        return source;
    }

    private static void AddSteps(IEnumerable<StatementAst> statements, SortedList<int, string> additions)
    {
        foreach (var statement in statements.Where(statement => statement is not FunctionDefinitionAst))
        {
            var targets = statement.FindAll(node => node is AssignmentStatementAst, false).Select(node => ((AssignmentStatementAst)node).Left);
            var names = targets.Select(target => Regex.Match(target.Extent.Text, @"\$(\w+)").Groups[1].Value).Where(name => name != "").Distinct();
            var steps = names.Select(name => $";${Output.Variable}.KeepStep({statement.Extent.StartLineNumber},'{name}',$ExecutionContext.SessionState.PSVariable.GetValue('{name}'));");
            additions.TryAdd(statement.Extent.EndOffset, string.Concat(steps));
        }
    }

    /// <summary>As in `Format-Table Name, Count -AutoSize`.</summary>
    private static bool NamesColumns(CommandAst command) =>
        Regex.IsMatch(command?.Extent.Text ?? "", @"(?i)^Format-(Table|List)( +-Property)? +\w+( *, *\w+)*( +-(AutoSize|Wrap))*$");

    private static bool IsPlainLayout(CommandAst command) =>
        command?.GetCommandName()?.ToLowerInvariant() is "format-table" or "format-list"
        && command.CommandElements.Skip(1).All(element => element is CommandParameterAst);
}

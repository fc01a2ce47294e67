// What a program finds as its `$Host`: plain text on the standard streams.

using System;
using System.Collections.Generic;
using System.Collections.ObjectModel;
using System.Globalization;
using System.Management.Automation;
using System.Management.Automation.Host;
using System.Security;

namespace Abacist;

internal sealed class ProgramHost : PSHost
{
    public int Status;

    public override string Name => "abacist";
    public override Version Version => PSVersionInfo.PSVersion;
    public override Guid InstanceId { get; } = Guid.NewGuid();
    public override PSHostUserInterface UI { get; } = new Terminal();
    public override CultureInfo CurrentCulture => CultureInfo.CurrentCulture;
    public override CultureInfo CurrentUICulture => CultureInfo.CurrentUICulture;

    public override void SetShouldExit(int exitCode) => Status = exitCode;
    public override void EnterNestedPrompt() => throw Terminal.NobodyIsThere();
    public override void ExitNestedPrompt() { }
    public override void NotifyBeginApplication() { }
    public override void NotifyEndApplication() { }
}

internal sealed class Terminal : PSHostUserInterface
{
    public override PSHostRawUserInterface RawUI => null;

    public static Exception NobodyIsThere() => new InvalidOperationException("the program asks for input that nobody can give");

    public override string ReadLine() => Console.In.ReadLine();
    public override void Write(string value) => Console.Out.Write(value);
    public override void Write(ConsoleColor foregroundColor, ConsoleColor backgroundColor, string value) => Write(value);
    public override void WriteLine(string value) => Console.Out.WriteLine(value);
    public override void WriteErrorLine(string value) => Console.Error.WriteLine(value);
    public override void WriteDebugLine(string message) => WriteErrorLine($"DEBUG: {message}");
    public override void WriteVerboseLine(string message) => WriteErrorLine($"VERBOSE: {message}");
    public override void WriteWarningLine(string message) => WriteErrorLine($"WARNING: {message}");
    public override void WriteProgress(long sourceId, ProgressRecord record) { }

    /// <summary>`Read-Host` with a prompt, and a parameter that is missing.</summary>
    public override Dictionary<string, PSObject> Prompt(string caption, string message, Collection<FieldDescription> descriptions)
    {
        var replies = new Dictionary<string, PSObject>();
        foreach (var field in descriptions)
        {
            replies[field.Name] = ReadLine() ?? throw NobodyIsThere();
        }
        return replies;
    }

    public override SecureString ReadLineAsSecureString() => throw NobodyIsThere();
    public override int PromptForChoice(string caption, string message, Collection<ChoiceDescription> choices, int defaultChoice) => throw NobodyIsThere();
    public override PSCredential PromptForCredential(string caption, string message, string userName, string targetName) => throw NobodyIsThere();
    public override PSCredential PromptForCredential(string caption, string message, string userName, string targetName, PSCredentialTypes allowedCredentialTypes, PSCredentialUIOptions options) => throw NobodyIsThere();
}

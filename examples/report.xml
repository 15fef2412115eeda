<?xml version="1.0" encoding="UTF-8" ?>
<CrystalReport xmlns="urn:crystal-reports:schemas:report-detail">
  <ReportHeader>
    <Section SectionNumber="0">
      <Text Name="Title"><TextValue>Orders by region</TextValue></Text>
    </Section>
  </ReportHeader>
  <Group Level="1">
    <GroupHeader>
      <Section SectionNumber="0">
        <Field Name="Region" FieldName="{Orders.Region}"><FormattedValue>North</FormattedValue><Value>North</Value></Field>
      </Section>
    </GroupHeader>
    <Details Level="2">
      <Section SectionNumber="0">
        <Field Name="Name" FieldName="{Orders.Name}"><FormattedValue>Alder Joinery</FormattedValue><Value>Alder Joinery</Value></Field>
        <Field Name="InternalId" FieldName="{Orders.InternalId}"><FormattedValue>101</FormattedValue><Value>101</Value></Field>
        <Field Name="Status" FieldName="{Orders.Status}"><FormattedValue>Active</FormattedValue><Value>Active</Value></Field>
        <Field Name="Amount" FieldName="{Orders.Amount}"><FormattedValue>$1,250.50</FormattedValue><Value>1250.50</Value></Field>
      </Section>
    </Details>
    <Details Level="2">
      <Section SectionNumber="0">
        <Field Name="Name" FieldName="{Orders.Name}"><FormattedValue>Brook &amp; Sons</FormattedValue><Value>Brook &amp; Sons</Value></Field>
        <Field Name="InternalId" FieldName="{Orders.InternalId}"><FormattedValue>102</FormattedValue><Value>102</Value></Field>
        <Field Name="Status" FieldName="{Orders.Status}"><FormattedValue>Closed</FormattedValue><Value>Closed</Value></Field>
        <Field Name="Amount" FieldName="{Orders.Amount}"><FormattedValue>$80.00</FormattedValue><Value>80.00</Value></Field>
      </Section>
    </Details>
    <Details Level="2">
      <Section SectionNumber="0">
        <Field Name="Name" FieldName="{Orders.Name}"><FormattedValue>Café Lumière</FormattedValue><Value>Café Lumière</Value></Field>
        <Field Name="InternalId" FieldName="{Orders.InternalId}"><FormattedValue>103</FormattedValue><Value>103</Value></Field>
        <Field Name="Status" FieldName="{Orders.Status}"><FormattedValue>Active</FormattedValue><Value>Active</Value></Field>
        <Field Name="Amount" FieldName="{Orders.Amount}"><FormattedValue>$310.25</FormattedValue><Value>310.25</Value></Field>
      </Section>
    </Details>
  </Group>
  <Group Level="1">
    <GroupHeader>
      <Section SectionNumber="0">
        <Field Name="Region" FieldName="{Orders.Region}"><FormattedValue>South</FormattedValue><Value>South</Value></Field>
      </Section>
    </GroupHeader>
    <Details Level="2">
      <Section SectionNumber="0">
        <Field Name="Name" FieldName="{Orders.Name}"><FormattedValue>Dune Cycles</FormattedValue><Value>Dune Cycles</Value></Field>
        <Field Name="InternalId" FieldName="{Orders.InternalId}"><FormattedValue>104</FormattedValue><Value>104</Value></Field>
        <Field Name="Status" FieldName="{Orders.Status}"><FormattedValue>On hold</FormattedValue><Value>On hold</Value></Field>
        <Field Name="Amount" FieldName="{Orders.Amount}"><FormattedValue>n/a</FormattedValue><Value>n/a</Value></Field>
      </Section>
    </Details>
    <Details Level="2">
      <Section SectionNumber="0">
        <Field Name="Name" FieldName="{Orders.Name}"><FormattedValue>Elm Print</FormattedValue><Value>Elm Print</Value></Field>
        <Field Name="InternalId" FieldName="{Orders.InternalId}"><FormattedValue>105</FormattedValue><Value>105</Value></Field>
        <Field Name="Status" FieldName="{Orders.Status}"><FormattedValue>Active</FormattedValue><Value>Active</Value></Field>
        <Field Name="Amount" FieldName="{Orders.Amount}"><FormattedValue>$4,700.00</FormattedValue><Value>4700.00</Value></Field>
      </Section>
    </Details>
  </Group>
</CrystalReport>
